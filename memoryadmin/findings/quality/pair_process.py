"""Runs the pair model in a child process, which has the lowest priority and ends when idle.

The child holds no lock and no connection, so the system may keep it waiting for any time.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import astuple

from memoryadmin.findings.meaning import files
from memoryadmin.findings.meaning.relations import Relation, related

_COMMAND = [sys.executable, "-m", __spec__.name]


class PairProcess:
    def __init__(self) -> None:
        self._child: subprocess.Popen[str] | None = None

    def related(self, text: str, others: Sequence[str]) -> list[Relation]:
        if not self._child or self._child.poll() is not None:
            pipe = subprocess.PIPE
            self._child = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, text=True)
        assert self._child.stdin and self._child.stdout
        print(json.dumps([text, others]), file=self._child.stdin, flush=True)
        if not (answer := self._child.stdout.readline()):
            raise OSError(f"The pair model's process ended with the code {self._child.wait()}.")
        return [Relation(*each) for each in json.loads(answer)]

    def close(self) -> None:
        """Gives back the model's memory, and with it the texts that the child has seen."""
        if self._child:
            self._child.communicate()
            self._child = None


def fetch_model() -> None:
    """In a child, the hub's client leaves no memory behind. The child logs why it failed."""
    subprocess.run([*_COMMAND, "fetch"], stdin=subprocess.DEVNULL, check=False)


def _main() -> None:
    os.nice(19)
    if sys.argv[1:] == ["fetch"]:
        try:
            files.fetch()
        except Exception as error:
            sys.exit(f"{files.REPOSITORY} could not be fetched: {error}")
    for line in sys.stdin:
        print(json.dumps([*map(astuple, related(*json.loads(line)))]), flush=True)


if __name__ == "__main__":
    _main()
