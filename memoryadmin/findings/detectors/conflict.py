from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from django.db.models import Q

from memoryadmin.database.bulk import select_rows
from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.contradictions import claims_in, contradiction, topics_of
from memoryadmin.findings.detectors.duplicate import alike
from memoryadmin.findings.detectors.kind import (
    BY_MEANING,
    MEMORY_IS_UNCHANGED,
    OTHER_IS_UNCHANGED,
    Hit,
    Kind,
)
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.models import Memory, OwnedFact, Subject
from memoryadmin.ledger.outline import Part, outline
from memoryadmin.ledger.owned_facts import contradicted
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.provenance.sentences import stems
from memoryadmin_sdk.parts import ITEM

KIND = Kind(
    "conflict",
    "Memories disagree",
    {
        "": "By their wording, these two memories cannot both be true. Agents can recall both.",
        BY_MEANING: "These two memories appear to contradict each other, and agents can recall "
        "both. A model inferred this from their meaning.",
        "application": "By its wording, it contradicts the application's record, which wins.",
    },
    "The newer one is not always right, so nothing is decided for you. Retire the wrong one.",
    other="Disagrees with",
    stands=MEMORY_IS_UNCHANGED & (OTHER_IS_UNCHANGED | Q(finding__variant="application")),
)


def find(batch: Batch) -> Iterator[Hit]:
    subjects = {write.subject_id for write in batch.writes if write.subject_id}
    facts = select_rows(OwnedFact, ("subject_id", "name", "value"), "subject_id", subjects)
    by_topic = cache(lambda content: _by_topic(batch.outline(content)))
    for write in batch.writes:
        theirs = {name: value for of, name, value in facts if of == write.subject_id}
        for part in batch.added_by(write):
            for name in contradicted(part.text, theirs):
                yield KIND.hit(write, write.subject_id, name, variant="application", part=part.key)
            yield from _with_other_parts(write, part, batch, by_topic)


def with_the_application(subject: Subject) -> Iterator[Hit]:
    facts = dict(subject.facts.values_list("name", "value"))
    for memory in subject.memories.filter(state=State.ACTIVE):
        words = set(stems(memory.content))
        named = {name: value for name, value in facts.items() if words.issuperset(stems(name))}
        at = memory.version_at or memory.first_seen_at
        for part in outline(memory.content) if named else ():
            for name in () if part.is_markup else contradicted(part.text, named):
                hit = Hit(KIND.name, (subject.pk, name), None, "", at, "application", memory.uid)
                yield hit._replace(part=part.key)


def _with_other_parts(
    write: EventRow, part: Part, batch: Batch, by_topic: Callable[[str], dict[object, list[Part]]]
) -> Iterator[Hit]:
    text, beside = _claim(part), batch.beside(write)
    topics = topics_of(text)
    suspects = {
        (memory.id, theirs.number): (memory, theirs)
        for memory in (beside if claims_in(text) else alike(text, beside))
        for topic in topics
        for theirs in by_topic(memory.content).get(topic, ())
    }
    rivals = [
        (memory, theirs)
        for memory, theirs in suspects.values()
        if batch.may_compare(write, part, memory, theirs) and contradiction(text, _claim(theirs))
    ]
    for rival, theirs in batch.written_before(write, part, rivals):
        if not theirs.key and _is_from_a_later_run(rival, write):
            continue
        about = contradiction(text, _claim(theirs)) or ()
        where = {"other": rival.uid, "part": part.key, "other_part": theirs.key}
        hit = KIND.hit(write, write.subject_id or write.store_id, *about, **where)
        yield hit if theirs.key else hit._replace(at=max(write.at, rival.version_at or write.at))


def _is_from_a_later_run(rival: Memory, write: EventRow) -> bool:
    """A person's later runs are analysed again, so the rival's own run reports the pair."""
    if not (write.subject_id and rival.version_at and rival.version_at > write.at):
        return False
    writes = rival.events.filter(op=Op.WRITE, outcome=Outcome.REPORTED)
    return writes.filter(at=rival.version_at, trace__user=write.subject_id).exists()


def _by_topic(parts: list[Part]) -> dict[object, list[Part]]:
    found = defaultdict(list)
    for part in parts:
        for topic in topics_of(_claim(part)):
            found[topic].append(part)
    return found


def _claim(part: Part) -> str:
    """A list's name claims nothing: two addresses under `email` are both right."""
    if part.form != ITEM:
        return part.text
    return part.value if part.is_prose else ""
