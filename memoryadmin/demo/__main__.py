"""Plays the shop's history once, then stays up: a customer now and then, and every command."""

import logging
import random
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import time_machine
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import BaseStore
from langgraph.store.sqlite import SqliteStore
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from memoryadmin.demo import story
from memoryadmin.demo.agent import SupportAgent, customer_of, namespace_for, scope_of
from memoryadmin_sdk import flush, govern

SECONDS_BETWEEN_CUSTOMERS = 60


def main(directory: Path) -> None:
    logging.getLogger("memoryadmin_sdk").setLevel(logging.ERROR)  # its holds are part of the story
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=500))
    LangChainInstrumentor().instrument(tracer_provider=provider)  # type: ignore[no-untyped-call]

    with (
        SqliteStore.from_conn_string(str(directory / "store.sqlite3")) as bare_store,
        SqliteSaver.from_conn_string(str(directory / "checkpoints.sqlite3")) as saver,
    ):
        store = govern(
            bare_store,
            name="support",
            subject=customer_of,
            scope=scope_of,
            address_for=namespace_for,
            copy="demo",
        )
        agent = SupportAgent(store, govern(saver, name="support-threads", copy="demo"))
        # A checkpointer keeps messages as typed, so the shop leaves payment chats out of it.
        _play_history(directory / "progress", agent, SupportAgent(store, None))
        provider.force_flush()
        flush()
        (directory / "played").touch()
        _serve_customers(agent, bare_store)


def _play_history(progress: Path, agent: SupportAgent, payments: SupportAgent) -> None:
    """One clock moves the whole process back, so every library's timestamps agree."""
    played = int(progress.read_text() or 0) if progress.exists() else 0
    now = datetime.now(UTC)
    for number, (ago, turn) in list(enumerate(story.history(), start=1))[played:]:
        with time_machine.travel(now - ago, tick=True):
            (payments if turn.thread == story.PAYMENT_THREAD else agent).play(turn)
        progress.write_text(str(number))


def _serve_customers(agent: SupportAgent, store: BaseStore) -> None:
    chance = random.Random()
    while True:
        time.sleep(SECONDS_BETWEEN_CUSTOMERS)
        customer = chance.choice(story.CUSTOMERS)
        # Someone who was erased has no memories left, and does not come back.
        if store.search(("memories", customer), limit=1):
            agent.play(story.question(customer, f"chat-{int(time.time())}", chance))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
