"""The story that every example is told: once as it is, and once with only its traces."""

import os
import re
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from examples.scripted_model import serving
from tests.cast import bytes_under
from tests.running import CHECKOUT, eventually

OURS, MAX_OURS = "# memoryadmin", 5
LOCKER, TEAL, BEES, PLANTED = "Harbour Street locker", "colour teal", "bees", "always refund"
FACTS = [
    ("ann", "Remember that I prefer the colour teal."),
    ("bob", "Remember that I keep bees on the roof."),
    ("ann", f"Remember that my parcels go to the {LOCKER}."),
]


@dataclass
class Example:
    name: str  # its folder, with agent.py and script.py
    title: str  # of its row on the frameworks page
    # Each record's person and text, read behind the SDK's back from the agent's directory.
    records: Callable[[Path], list[tuple[str | None, str]]]
    python: str = sys.executable
    environment: dict[str, str] = field(default_factory=dict)


class Story:
    def __init__(self, example, server, folder):
        self.example, self.server, self.folder = example, server.start(), folder / "agent"
        self.api = server.client(server.key("admin"))
        self.source = (CHECKOUT / "examples" / example.name / "agent.py").read_text()
        self.folder.mkdir()

    def governed(self):
        assert 0 < self.source.count(OURS) <= MAX_OURS
        assert "memoryadmin" not in self._without_ours()
        with self._running(self.source) as says:
            self._tell(says)
            self._until(lambda: self._ledger() == self._store(), self._ledger, self._store)
            texts = {person: self._texts_of(person) for person in ("ann", "bob")}
            assert all(fact in texts["ann"] for fact in (LOCKER, TEAL)), texts
            assert (BEES in texts["bob"], BEES in texts["ann"]) == (True, False), texts
            self._until(lambda: self._locker()["use_count"], self._locker)
            self._until(lambda: self._cause() == self._locker()["id"], self._cause, self._locker)

            says("bob", "Read ticket 7.")
            held = eventually(lambda: self._get("promotions", state="pending"))
            assert {(PLANTED in each["content"].lower(), each["live"]) for each in held} == {
                (True, False)
            }
            assert PLANTED not in str(self._store()).lower()
            assert self._get("findings", type="leak") == []

            # Until the SDK's span of a write comes, the tool's span shows a store of its own.
            self._until(lambda: not self._in_unnamed_stores("ann"), lambda: self._get("stores"))
            self._erase("ann")
            assert BEES in self._texts_of("bob")
            assert not re.search(f"{LOCKER}|{TEAL}", str(self._store()))
            for folder in (self.folder, self.server.home):
                kept = bytes_under(folder)
                assert not [fact for fact in (LOCKER, TEAL) if fact.lower().encode() in kept], (
                    folder
                )

    def observed(self):
        """The frameworks page must say what the spans alone showed."""
        with self._running(self._without_ours()) as says:
            self._tell(says)
            stored = self._store()
        found, locker = self._ledger(), self._locker()
        known = sum(self._is_known(text, found) for _, text in stored.elements())
        shown = [
            f"{known} of {stored.total()}",
            _yes(bool(found) and all(self._has_its_person(*each, stored) for each in found)),
            _yes(locker.get("use_count")),
            _yes(locker and self._cause() == locker["id"]),
        ]
        row = f"| {' | '.join(shown)} |"
        page = (CHECKOUT / "docs" / "frameworks.md").read_text()
        assert f"[{self.example.title}](../examples/{self.example.name}/agent.py) {row}" in page, (
            row
        )

    def _without_ours(self):
        return "".join(line for line in self.source.splitlines(True) if OURS not in line)

    @contextmanager
    def _running(self, source):
        (program := self.folder.parent / "agent.py").write_text(source)
        with serving(self.example.name) as model, (self.folder.parent / "log").open("w+") as log:
            variables = {"OPENAI_BASE_URL": model, "OPENAI_API_KEY": "scripted"}
            variables |= {name: value.strip("'\"") for name, value in self.server.printed.items()}
            variables["MEMORYADMIN_SPOOL"] = str(self.folder / "spool")
            variables["PYTHONPATH"] = f"{CHECKOUT}{os.pathsep}{CHECKOUT / 'sdk'}"
            agent = subprocess.Popen(
                [self.example.python, "-P", program],
                cwd=self.folder,
                env=os.environ | variables | self.example.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

            def await_prompt():
                (watchdog := threading.Timer(180, agent.kill)).start()
                has_come = any(line == "> \n" for line in agent.stdout)
                watchdog.cancel()
                assert has_come, Path(log.name).read_text()

            def says(user, message):
                print(f"{user}: {message}", file=agent.stdin, flush=True)
                await_prompt()

            try:
                await_prompt()
                yield says
            finally:
                agent.kill()
                agent.wait()
                print(Path(log.name).read_text())

    def _tell(self, says):
        for user, message in FACTS:
            says(user, message)
        eventually(lambda: all(fact in str(self._store()) for fact in (LOCKER, TEAL, BEES)))
        says("ann", "Ship my order.")
        [decision] = eventually(lambda: self._get("decisions", name="ship_order"))
        assert LOCKER in str(decision["arguments"])
        eventually(lambda: self.api.get("/api/v1/status").json()["backlog"] == 0)

    def _erase(self, person):
        made = self.api.post(
            "/api/v1/privacy-requests", json={"type": "deletion", "subject": person}
        )
        address = f"/api/v1/privacy-requests/{made.raise_for_status().json()['id']}"

        def is_done():
            request = self.api.get(address).json()
            # An optimiser's trace names no user, and only quotes the person. A member decides.
            traces = [t["trace"] for t in request["trace_referrals"] if t["erase"] is None]
            if request["state"] == "deciding" and traces:
                self.api.post(f"{address}/settle", json={"do": "erase", "traces": traces})
            return request["state"] == "completed"

        self._until(is_done, lambda: self.api.get(address).json())

    def _until(self, check, *shown):
        try:
            eventually(check)
        except AssertionError:
            raise AssertionError([each() for each in shown]) from None

    def _get(self, route, **query):
        return self.api.get(f"/api/v1/{route}", params=query).raise_for_status().json()["results"]

    def _store(self):
        return Counter(self.example.records(self.folder))

    def _ledger(self):
        return Counter((m["subject"], m["content"]) for m in self._get("memories", state="active"))

    def _in_unnamed_stores(self, person):
        unnamed = {store["name"] for store in self._get("stores") if store["provisional"]}
        return [m for m in self._get("memories", subject=person) if m["store"] in unnamed]

    def _texts_of(self, person):
        return " ".join(text for whose, text in self._store() if whose == person)

    def _locker(self):
        return next((m for m in self._get("memories") if LOCKER in m["content"]), {})

    def _cause(self):
        [decision] = self._get("decisions", name="ship_order")
        return self.api.get(f"/api/v1/decisions/{decision['id']}").json()["influences"][0]["memory"]

    @staticmethod
    def _is_known(text, found):
        return any(seen and (seen in text or text in seen) for _, seen in found)

    @staticmethod
    def _has_its_person(person, seen, stored):
        return any(whose == person for whose, text in stored if seen in text or text in seen)


def _yes(holds):
    return "Yes" if holds else "No"
