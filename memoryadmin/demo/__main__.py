"""Plays the shop's history once, then stays up: a customer now and then, and every command."""

import logging
import random
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import time_machine
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import BaseStore
from langgraph.store.sqlite import SqliteStore
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.trace import Tracer

from memoryadmin.demo import kiosk, story
from memoryadmin.demo.agent import SupportAgent, customer_of, namespace_for, scope_of
from memoryadmin.demo.documents import start_notes
from memoryadmin.demo.incidents import REFUNDS_DESK
from memoryadmin.demo.tracing import Tracing
from memoryadmin_sdk import govern

SECONDS_BETWEEN_CUSTOMERS = 60
SCENES_A_BATCH = 5

Scene = tuple[timedelta, Callable[[], object]]  # how long ago, and what plays it


def main(directory: Path) -> None:
    logging.getLogger("memoryadmin_sdk").setLevel(logging.ERROR)  # its holds are part of the story
    tracing = Tracing()
    provider, kiosks = tracing.provider("support-agent"), tracing.provider("shop-kiosk")
    LangChainInstrumentor().instrument(tracer_provider=provider)  # type: ignore[no-untyped-call]

    with (
        SqliteStore.from_conn_string(str(directory / "store.sqlite3")) as bare_store,
        SqliteStore.from_conn_string(str(directory / "accounts.sqlite3")) as bare_accounts,
        SqliteSaver.from_conn_string(str(directory / "checkpoints.sqlite3")) as bare_saver,
    ):
        store, accounts = _governed(bare_store, "support"), _governed(bare_accounts, "accounts")
        saver = govern(bare_saver, name="support-threads", copy="demo")
        (folder := directory / "notes").mkdir(exist_ok=True)
        notes = govern(folder, name="notes", subject=lambda path: path.parts[0], copy="demo")
        agent = SupportAgent(store, saver, notes)
        # A checkpointer keeps messages as typed, so the shop leaves payment chats out of it.
        desks = {
            story.PAYMENT_THREAD: SupportAgent(store, None),
            REFUNDS_DESK: SupportAgent(accounts, saver),
        }
        scenes = _scenes(agent, desks, notes, kiosks.get_tracer("kiosk"))
        _play_history(directory / "progress", scenes, tracing)
        (directory / "played").touch()
        _serve_customers(agent, bare_store, tracing)


def _governed(store: SqliteStore, name: str) -> SqliteStore:
    return govern(
        store,
        name=name,
        subject=customer_of,
        scope=scope_of,
        address_for=namespace_for,
        copy="demo",
    )


def _scenes(
    agent: SupportAgent, desks: dict[str, SupportAgent], notes: Path, tracer: Tracer
) -> list[Scene]:
    """Oldest first. `desks` are by the start of their threads' ids."""
    scenes: list[Scene] = [(timedelta(days=story.DAYS), partial(start_notes, notes))]
    for ago, turn in story.history():
        desk = next((desks[start] for start in desks if turn.thread.startswith(start)), agent)
        scenes.append((ago, partial(desk.play, turn)))
    for days, user, operations in kiosk.visits():
        scenes.append((timedelta(days), partial(kiosk.play, tracer, user, operations)))
    return sorted(scenes, key=lambda scene: -scene[0])


def _play_history(progress: Path, scenes: list[Scene], tracing: Tracing) -> None:
    """One clock moves the whole process back, so every library's timestamps agree."""
    played = int(progress.read_text() or 0) if progress.exists() else 0
    now = datetime.now(UTC)
    for number, (ago, play) in list(enumerate(scenes, start=1))[played:]:
        with time_machine.travel(now - ago, tick=True):
            play()
        progress.write_text(str(number))
        if number % SCENES_A_BATCH == 0 or number == len(scenes):
            tracing.send()


def _serve_customers(agent: SupportAgent, store: BaseStore, tracing: Tracing) -> None:
    chance = random.Random()
    while True:
        time.sleep(SECONDS_BETWEEN_CUSTOMERS)
        customer = chance.choice(story.CUSTOMERS)
        # Someone who was erased has no memories left, and does not come back.
        if store.search(("memories", customer), limit=1):
            agent.play(story.question(customer, f"chat-{int(time.time())}", chance))
            tracing.send()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
