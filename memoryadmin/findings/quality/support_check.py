"""Raises a finding for each statement that its conversation does not bear out."""

from collections.abc import Sequence

from memoryadmin.accounts.models import Project
from memoryadmin.findings.detectors.kind import Hit
from memoryadmin.findings.detectors.unsupported import KIND
from memoryadmin.findings.finding_state import replace_occurrences
from memoryadmin.findings.models import Occurrence
from memoryadmin.findings.quality.statements import statements_of, undated_statements_of
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import UNSUPPORTED


def unsupported_in(memory: Memory) -> list[Hit]:
    doubted = [each for each in statements_of(memory) if each.support in UNSUPPORTED]
    return [
        Hit(KIND.name, (memory.uid, part.key), None, "", at, str(why), memory.uid, part=part.key)
        for _, part, at, why in doubted
    ]


def report_unsupported(project: Project, memories: Sequence[Memory], hits: Sequence[Hit]) -> None:
    """A late span can show that someone did say it. Call inside `write_lock`."""
    theirs = Occurrence.objects.filter(memory__in=memories, finding__type=KIND.name)
    rows = theirs.filter(KIND.standing).values_list("pk", "memory__uid", "part", "finding__variant")
    known: dict[tuple[object, ...], int] = {row[1:]: row[0] for row in rows}
    found: dict[tuple[object, ...], Hit] = {
        (hit.memory, hit.part, hit.variant): hit for hit in hits
    }
    # A part that an edit has removed is for `settle_findings`, which resolves its finding.
    there = (
        {(m.uid, s.part.key) for m in memories for s in undated_statements_of(m)} if known else ()
    )
    wrong = [pk for where, pk in known.items() if where not in found and where[:2] in there]
    Occurrence.objects.filter(pk__in=wrong).delete()
    replace_occurrences(project, (), [hit for where, hit in found.items() if where not in known])
