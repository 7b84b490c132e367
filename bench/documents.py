"""`make bench-documents`: the cost of one edit of a notes file, as the file grows."""

import random
import statistics
import time
from pathlib import Path
from typing import Any

from bench.processes import exit_on_signals
from bench.server import CHECKOUT, fresh, scratch
from bench.timing import settle
from memoryadmin_sdk import Connection, govern, serving

SIZES, EDITS = (300, 3000), 50

_EXAMPLES = Path(__file__).parents[1] / "training" / "examples" / "en"
_NOTES = [
    line
    for path in sorted(_EXAMPLES.glob("project_note*.txt"))
    for line in path.read_text(encoding="utf-8").splitlines()
    if line.strip()
]


def main() -> None:
    exit_on_signals()
    print("| Lines | Median, at the gate | Median, the whole append | Writing it all at once |")
    print("|---|---|---|---|")
    with fresh(CHECKOUT) as server, scratch() as folder:
        key = server.agent.headers["Authorization"].split()[1]
        connection = Connection(str(server.agent.base_url), key, spool_dir=folder, interval=None)
        asking = _timed_calls(connection)
        for size in SIZES:
            chance, user = random.Random(size), f"user-{size}"
            file = govern(folder / user, name="notes", subject=user, connection=connection)
            (folder / user).mkdir()
            text = "".join(f"{chance.choice(_NOTES)} ({n})\n" for n in range(size))
            began = time.perf_counter()
            (file / "new.md").write_text(text)
            at_once = time.perf_counter() - began
            (folder / user / "MEMORY.md").write_text(text)
            at_gate, whole = [], []
            for number in range(EDITS):
                connection.flush()
                settle(server)
                asking.clear()
                whole.append(_append(file / "MEMORY.md", user, f"{_NOTES[number * 7]} ({size})"))
                at_gate.append(sum(asking))
            medians = (f"{statistics.median(each) * 1000:.0f} ms" for each in (at_gate, whole))
            print(f"| {size:,} | {' | '.join(medians)} | {at_once:.1f} s |", flush=True)
        connection.close()


def _append(file: Path, user: str, note: str) -> float:
    with serving(user) as run:
        run.add("user", f"Remember this: {note}")
        run.add("tool", file.read_text(), "read_file")
        began = time.perf_counter()
        with file.open("a") as opened:
            opened.write(f"{note}\n")
        return time.perf_counter() - began


def _timed_calls(connection: Connection) -> list[float]:
    """A list that gains the seconds of each call to the server."""
    seconds, call = list[float](), connection.server.call

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        answer = call(*arguments)
        seconds.append(time.perf_counter() - began)
        return answer

    connection.server.call = timed  # type: ignore[method-assign,assignment]
    return seconds


if __name__ == "__main__":
    main()
