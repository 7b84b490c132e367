"""Conflicts and duplicates, as the quality checks find them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from evaluation.trials import Row, Trial
from memoryadmin.findings.meaning.relations import related
from memoryadmin.findings.quality.meaning_check import relations_of

COMPARED = 500  # of a person's latest memories, as on the server


def pair_trials(row: Row) -> Iterator[Trial]:
    """For a row of `conflicts.jsonl`."""
    found = relations_of(row["second"], [row["first"]], related).values()
    kind, shown = row.get("kind", "short"), (row["first"], row["second"])
    is_conflict, is_duplicate = "conflict" in found, "duplicate" in found
    if row["conflict"]:
        measure = "updates caught" if kind == "update" else "conflicts caught"
        yield Trial(measure, "", is_conflict, not is_conflict, shown)
    else:
        yield Trial("false conflicts", kind, is_conflict, is_conflict, shown)
    if row.get("duplicate", kind == "duplicate" and not row["conflict"]):
        yield Trial("duplicates caught", "", is_duplicate, not is_duplicate, shown)
    else:
        yield Trial("false duplicates", kind, is_duplicate, is_duplicate, shown)


def loading_trials(rows: Iterable[Row]) -> Iterator[Trial]:
    """For all the rows of `provenance.jsonl`: each memory meets its person's earlier ones.

    A percentage is then how many in a hundred memories raise one or more.
    """
    known: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        for memory in row["memories"]:
            text, earlier = memory["text"], known[row["conversation"], memory["subject"]]
            others = earlier[-COMPARED:]
            found = relations_of(text, others, related)
            for kind in ("conflict", "duplicate"):
                matches = [others[index] for index in found if found[index] == kind]
                raised = bool(matches)
                yield Trial(f"{kind}s raised", row["conversation"], raised, raised, (text, matches))
            earlier.append(text)
