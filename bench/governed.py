"""A LangGraph agent on real SQLite files, with the SDK's executor in a process of its own."""

import multiprocessing
import random
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection as Pipe
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

from bench.vocabulary import sentence
from memoryadmin.demo.agent import SupportAgent, Turn, customer_of, namespace_for, scope_of
from memoryadmin_sdk import Connection, govern, reporting
from memoryadmin_sdk.ownership import Owner
from tests.spans import Run, request_of

STORE, CHECKPOINTER = "support", "threads"
DAYS_OLD = 40
_MEMORIES_A_RUN, _RUNS_A_REQUEST = 20, 25


@dataclass(frozen=True)
class Files:
    """Reads with plain SQL, behind the SDK's back."""

    directory: Path

    @property
    def store(self) -> str:
        return str(self.directory / "store.db")

    @property
    def threads(self) -> str:
        return str(self.directory / "threads.db")

    def records_of(self, pattern: str) -> int:
        query = "SELECT count(*) FROM store WHERE prefix GLOB ?"
        return _count(self.store, query, f"memories.{pattern}")

    def checkpoints_of(self, user: str) -> int:
        query = "SELECT count(*) FROM checkpoints WHERE thread_id = ?"
        return _count(self.threads, query, f"chat-{user}")


def old_memories(files: Files, count: int) -> Iterator[bytes]:
    """Fills the store for `customer-*`, and yields the spans that the SDK sent when it wrote them.

    Writing each through the gate would take far longer, and would date it today.
    """
    rng, batch = random.Random(0), _MEMORIES_A_RUN * _RUNS_A_REQUEST
    with SqliteStore.from_conn_string(files.store) as store:
        store.setup()
        for start in range(0, count, batch):
            puts, runs = [], {}
            for number in range(start, min(start + batch, count)):
                user, text = f"customer-{number // _MEMORIES_A_RUN}", sentence(rng, 6, 14)
                puts.append(PutOp(("memories", user), f"old-{number}", {"content": text}))
                address, owner = f'["memories", "{user}"]', Owner(user, "user", "")
                record = reporting.record(address, puts[-1].key, text, owner)
                runs.setdefault(user, []).append(record)
            store.batch(puts)
            told = [
                Run(user, days_ago=DAYS_OLD, store=STORE).memory("upsert_memory", records)
                for user, records in runs.items()
            ]
            yield request_of([span for run in told for span in run.spans]).SerializeToString()


@contextmanager
def executing(url: str, key: str, files: Files, users: Sequence[str]) -> Iterator[int]:
    """Each user has a conversation, and the executor then stays. Yields its process id."""
    context = multiprocessing.get_context("spawn")  # a fork would count our memory as its own
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=[url, key, files, users, theirs])
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.terminate()
        process.join()


def _serve(url: str, key: str, files: Files, users: Sequence[str], parent: Pipe) -> None:
    connection = Connection(url, key, spool_dir=files.directory / "spool")
    with (
        SqliteStore.from_conn_string(files.store) as store,
        SqliteSaver.from_conn_string(files.threads) as saver,
    ):
        owners = {"subject": customer_of, "scope": scope_of, "address_for": namespace_for}
        agent = SupportAgent(
            govern(store, name=STORE, connection=connection, **owners),
            govern(saver, name=CHECKPOINTER, connection=connection),
        )
        for user in users:
            says = "I prefer green tea"
            steps = [("manage_memory", {"content": says}), "OK."]
            agent.play(Turn(user, f"chat-{user}", says, steps))
        if not connection.flush():
            raise TimeoutError("The server did not take the agent's spans.")
        parent.send(multiprocessing.current_process().pid)
        parent.poll(None)  # should the parent be killed, the pipe closes


def _count(file: str, query: str, value: str) -> int:
    with closing(sqlite3.connect(file, timeout=60)) as database:
        return int(database.execute(query, [value]).fetchone()[0])
