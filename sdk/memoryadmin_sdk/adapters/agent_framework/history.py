"""A history provider that is watched but never held back: the next turn needs every message."""

from collections.abc import Sequence
from typing import Any

import wrapt
from agent_framework import FileHistoryProvider, HistoryProvider, Message, SessionContext

from memoryadmin_sdk import files
from memoryadmin_sdk.adapter import Copy, ThreadAdapter
from memoryadmin_sdk.adapters.agent_framework import HISTORY
from memoryadmin_sdk.adapters.agent_framework.naming import connected
from memoryadmin_sdk.adapters.agent_framework.runs import replies_in, said_in
from memoryadmin_sdk.adapters.agent_framework.threads import SessionCalls, SessionFiles, note_loop
from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.governor import Setup

_SUFFIX = ".jsonl"


def wrap(provider: HistoryProvider, setup: Setup) -> "GovernedHistory":
    return GovernedHistory(bare(provider), setup)


def connect(settings: dict[str, str], name: str) -> SessionFiles:
    root, ownership = connected(settings)
    return SessionFiles(HISTORY, name, ownership, root, _SUFFIX)


def _adapter_for(provider: Any, setup: Setup) -> ThreadAdapter:
    known = HISTORY, setup.name, setup.ownership.of_all_handles()
    if isinstance(provider, FileHistoryProvider):
        return SessionFiles(*known, provider.storage_path, _SUFFIX)
    if not hasattr(provider, "clear"):
        raise TypeError(
            f"{type(provider).__name__} has no `clear(session_id)`, so it could not be erased. "
            "If its messages are in the session's state, govern the session store."
        )
    return SessionCalls(*known, provider.get_messages, provider.clear, Copy("shared"))


class GovernedHistory(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, provider: HistoryProvider, setup: Setup) -> None:
        super().__init__(provider)
        is_local = isinstance(provider, FileHistoryProvider)
        place = files.copy_at(self.storage_path) if is_local else type(provider).__qualname__
        key = HISTORY.key, place, setup.copy
        self._self_governor = setup.governor(key, lambda: _adapter_for(provider, setup))
        self._self_ownership = setup.ownership

    async def after_run(self, *, context: SessionContext, **others: Any) -> None:
        with self._appending(context.session_id, [*context.input_messages, *replies_in(context)]):
            await self.__wrapped__.after_run(context=context, **others)

    async def save_messages(
        self, session_id: str | None, messages: Sequence[Message], **others: Any
    ) -> None:
        with self._appending(session_id, messages):
            await self.__wrapped__.save_messages(session_id, messages, **others)

    def _appending(self, session_id: str | None, messages: Sequence[Message]) -> Any:
        note_loop(self._self_governor.adapter)
        thread = session_id or FileHistoryProvider.DEFAULT_SESSION_FILE_STEM
        owner = self._self_ownership.of(thread)
        return self._self_governor.threading("append_session", thread, owner, said_in(messages))
