"""Deletes a thread's old checkpoints from a SQLite file. LangGraph's savers have no such call."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from typing import Any, NamedTuple

from langgraph.checkpoint.base import BaseCheckpointSaver

from memoryadmin_sdk.adapter import NotConfirmed

_ROW = "WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_DELETIONS = (
    f"DELETE FROM writes {_ROW} RETURNING length(value)",
    f"DELETE FROM checkpoints {_ROW} RETURNING length(checkpoint) + length(metadata)",
)


class _Link(NamedTuple):
    parent: str | None
    unstored: set[str]  # the channels that have been written, but whose value it does not hold
    deltas: set[str]


def prune(saver: BaseCheckpointSaver[Any], file: str, thread: str, keep: int) -> tuple[int, int]:
    """Keeps the newest of each graph and subgraph. Returns how many went, and their bytes."""
    old = [
        (thread, namespace, checkpoint)
        for namespace, chain in _chains(saver, thread).items()
        for checkpoint in chain.keys() - _needed(chain, keep)
    ]
    with closing(sqlite3.connect(file, timeout=30)) as db, db:
        sizes = [size for row in old for sql in _DELETIONS for (size,) in db.execute(sql, row)]
    left = _chains(saver, thread)
    if any(checkpoint in left[namespace] for _, namespace, checkpoint in old):
        raise NotConfirmed("Old checkpoints are still listed after deleting them.")
    return len(old), sum(filter(None, sizes))


def _chains(saver: BaseCheckpointSaver[Any], thread: str) -> dict[str, dict[str, _Link]]:
    chains: dict[str, dict[str, _Link]] = defaultdict(dict)
    for saved in saver.list({"configurable": {"thread_id": thread}}):
        chains[saved.config["configurable"]["checkpoint_ns"]][saved.checkpoint["id"]] = _Link(
            (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id"),
            saved.checkpoint["channel_versions"].keys() - saved.checkpoint["channel_values"].keys(),
            set(saved.metadata.get("counters_since_delta_snapshot", ())),
        )
    return chains


def _needed(chain: dict[str, _Link], keep: int) -> set[str]:
    """A `DeltaChannel` is rebuilt from every ancestor back to its last snapshot or first write."""
    deltas = {channel for link in chain.values() for channel in link.deltas}
    needed = set()
    for newest in sorted(chain)[-keep:]:
        at: str | None = newest
        lacking, walked = set(deltas), set()
        while at in chain and at not in walked:  # saving an id again can make a loop
            walked.add(at)
            lacking &= chain[at].unstored
            at = chain[at].parent if lacking else None
        needed |= walked
    return needed
