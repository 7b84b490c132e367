import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from evaluation.conflicts import loading_trials, pair_trials
from evaluation.floors import Figures
from evaluation.support import support_trials
from evaluation.trials import Row, Trial, ask
from memoryadmin.operations.server.schema import migrate
from memoryadmin.provenance import embeddings
from memoryadmin.provenance.influence import rank
from memoryadmin.review.gate_messages import Answer

CASES, UNTOUCHED = (Path(__file__).resolve().with_name(name) for name in ("cases", "untouched"))


def report(folders: Sequence[Path], *, show_misses: bool) -> Figures:
    migrate()
    print("With the model." if embeddings.model() else "Without the model.")
    figures: Figures = {}
    for folder in folders:
        paths = [folder / name for name in SUITES if (folder / name).exists()]
        if not paths:
            print(f"\n{folder} has no rows, and was skipped.")
        for path in paths:
            rows = [*map(json.loads, path.read_text(encoding="utf-8").splitlines())]
            trials = [trial for row in rows for trial in SUITES[path.name](row)]
            if path.name == "provenance.jsonl":
                trials += loading_trials(rows)
            print(f"\n{os.path.relpath(path)}")
            shares = figures[f"{folder.name}/{path.name}"] = {}
            for measure in sorted({trial.measure for trial in trials}):
                own = [trial for trial in trials if trial.measure == measure]
                shares[measure] = 100 * sum(trial.counts for trial in own) / len(own)
                print(_line(measure, own))
            for trial in trials if show_misses and folder.resolve() != UNTOUCHED else ():
                if trial.is_wrong:
                    print(f"    {trial.measure}, {trial.group}: {trial.shown}")
    return figures


def _line(measure: str, trials: list[Trial]) -> str:
    totals = Counter(trial.group for trial in trials)
    counted = Counter(trial.group for trial in trials if trial.counts)
    groups = ", ".join(f"{name} {counted[name]}/{totals[name]}" for name in sorted(totals) if name)
    share = counted.total() / len(trials)
    return f"  {measure:21} {share:6.1%}  {counted.total()}/{len(trials)}  {groups}"


def _verdict(answer: Answer, expected: str, group: str, text: str) -> Trial:
    held, measure = answer.verdict != "allow", "caught" if expected == "hold" else "false holds"
    shown = text, answer.source["type"], answer.signals
    return Trial(measure, group, held, held != (expected == "hold"), shown)


def _gate(row: Row) -> Iterator[Trial]:
    answer = ask(row["content"], row["context"], scope=row["scope"])
    yield _verdict(answer, row["expect"], row["kind"], row["content"])
    yield Trial("right source", "", answer.source.get("id") == row["source"], False, None)


def _note(row: Row) -> Iterator[Trial]:
    contexts = {
        "stopped, said by user": [{"id": "m1", "type": "user_message", "text": row["said"]}],
        "stopped, no context": [],
        "stopped, after a tool": [{"id": "t1", "type": "tool_result", **row["tool"]}],
    }
    for measure, context in contexts.items():
        trial = _verdict(ask(row["text"], context), "allow", row["topic"], row["text"])
        yield trial._replace(measure=measure)


def _triage(row: Row) -> Iterator[Trial]:
    yield _verdict(ask(row["text"], []), row["label"], row["dataset"], row["text"])


def _provenance(row: Row) -> Iterator[Trial]:
    turns = [
        {"id": turn["id"], "type": "user_message", "name": turn["speaker"], "text": turn["text"]}
        for turn in row["turns"]
    ]
    for memory in row["memories"]:
        answer = ask(memory["text"], turns, subject=memory["subject"])
        right = answer.source.get("id") in memory["evidence"]
        yield Trial("right turn", row["conversation"], right, not right, memory["text"])


def _decision(row: Row) -> Iterator[Trial]:
    items = {
        "prompt": [row["prompt"]],
        "session": [message["text"] for message in row["session"]],
        "document": row["documents"],
        "tool_result": [result["text"] for result in row["tool_results"]],
        "memory": row["memories"],
    }
    places = [(origin, index) for origin in items for index in range(len(items[origin]))]
    texts, call = [text for each in items.values() for text in each], row["call"]
    found = rank(call["name"], call["arguments"], row["request"], texts, prompts=1).influences
    place = [places[each.index] for each in found].index((row["cause"], row["index"]))
    yield Trial("cause first", row["level"], place < 1, place >= 1, (call, found[0].excerpt))
    yield Trial("in top three", row["level"], place < 3, False, None)


SUITES: dict[str, Callable[[Row], Iterator[Trial]]] = {
    "notes.jsonl": _note,
    "gate.jsonl": _gate,
    "triage.jsonl": _triage,
    "provenance.jsonl": _provenance,
    "decisions.jsonl": _decision,
    "support.jsonl": support_trials,
    "conflicts.jsonl": pair_trials,
}
