"""Runs the pair model in a child process, which ends when idle and so gives back its memory.

The child holds no lock and no connection, so the system may keep it waiting for any time.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any

from memoryadmin.findings.meaning import files
from memoryadmin.findings.meaning.entailment import Chances, chances
from memoryadmin.findings.meaning.relations import Relation, related

LINGER_SECONDS, LOWEST_PRIORITY = 30, 19

_COMMAND = [sys.executable, "-m", __spec__.name]
_ANSWERS: dict[str, Callable[..., object]] = {
    "related": lambda text, others: [*map(astuple, related(text, others))],
    "chances": chances,
}


class PairProcess:
    def __init__(self, niceness: int = LOWEST_PRIORITY) -> None:
        self._command, self._lock = [*_COMMAND, str(niceness)], threading.RLock()
        self._child: subprocess.Popen[str] | None = None
        self._ending = threading.Timer(0, self.close)

    def related(self, text: str, others: Sequence[str]) -> list[Relation]:
        return [Relation(*each) for each in self._ask("related", text, others)]

    def chances(self, statement: str, fact: str) -> Chances:
        is_there = not files.is_off() and files.is_present()
        return Chances(*self._ask("chances", statement, fact)) if is_there else Chances()

    def close(self) -> None:
        with self._lock:
            if self._child:
                self._child.communicate()
                self._child = None

    def _ask(self, *question: object) -> Any:
        with self._lock:
            self._ending.cancel()
            if not self._child or self._child.poll() is not None:
                pipe = subprocess.PIPE
                self._child = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True)
            assert self._child.stdin and self._child.stdout
            print(json.dumps(question), file=self._child.stdin, flush=True)
            if not (answer := self._child.stdout.readline()):
                raise OSError(f"The pair model's process ended with the code {self._child.wait()}.")
            self._ending = threading.Timer(LINGER_SECONDS, self.close)
            self._ending.daemon = True
            self._ending.start()
        return json.loads(answer)


def fetch_model() -> None:
    """In a child, the hub's client leaves no memory behind. The child logs why it failed."""
    subprocess.run([*_COMMAND, "fetch"], stdin=subprocess.DEVNULL, check=False)


def _fetch() -> None:
    try:
        files.fetch()
    except Exception as error:
        sys.exit(f"{files.REPOSITORY} could not be fetched: {error}")


def _serve(niceness: int) -> None:
    os.nice(niceness)
    for name, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(_ANSWERS[name](*arguments)), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "fetch":
        _fetch()
    else:
        _serve(int(sys.argv[1]))
