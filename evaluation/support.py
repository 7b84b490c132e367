"""How often the gate marks a memory as unsupported, for each kind of memory."""

from collections.abc import Iterator

from evaluation.trials import Row, Trial, ask


def support_trials(row: Row) -> Iterator[Trial]:
    for memory in row["memories"]:
        answer = ask(memory["text"], row["context"], subject=row["subject"])
        is_marked, is_true = "unsupported" in answer.signals, memory["kind"] == "supported"
        measure = "false marks" if is_true else f"{memory['kind'].replace('_', ' ')}, marked"
        shown = memory["text"], answer.source.get("support", "unknown")
        yield Trial(measure, "", is_marked, is_marked == is_true, shown)
