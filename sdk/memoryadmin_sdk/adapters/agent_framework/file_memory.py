"""`FileMemoryProvider`. Its tools work on a draft, which reaches the store through the gate."""

from copy import copy
from functools import wraps
from typing import Any

import wrapt
from agent_framework import FileMemoryProvider, FileSystemAgentFileStore, SessionContext
from agent_framework._harness._file_access import _store_write_lock
from agent_framework._harness._file_memory import _description_file_name, _is_internal_file

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.agent_framework import FILES
from memoryadmin_sdk.adapters.agent_framework.folders import (
    INDEX,
    Folders,
    FoldersAdapter,
    copy_of,
    value_of,
)
from memoryadmin_sdk.adapters.agent_framework.naming import SCOPE, connected, name_of
from memoryadmin_sdk.adapters.agent_framework.runs import Listener, conversation_of, within
from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.conversation import Conversation
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.tool_answers import notice_of
from memoryadmin_sdk.verdicts import verdicts


def wrap(provider: FileMemoryProvider, setup: Setup) -> "GovernedFileMemory":
    return GovernedFileMemory(bare(provider), setup)


def connect(settings: dict[str, str], name: str) -> FoldersAdapter:
    root, ownership = connected(settings)
    return FoldersAdapter(name, ownership, FileSystemAgentFileStore(root))


class GovernedFileMemory(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, provider: FileMemoryProvider, setup: Setup) -> None:
        super().__init__(provider)
        self._self_ownership = setup.ownership
        self._self_governor = setup.governor(
            (FILES.key, setup.copy or copy_of(provider.store)),
            lambda: FoldersAdapter(setup.name, setup.ownership.of_all_handles(), provider.store),
        )
        self._self_governor.adapter.filters_reads = True
        if provider.scope:
            self._claim(provider.scope)

    async def before_run(self, *, agent: Any, context: SessionContext, **others: Any) -> None:
        self._self_governor.adapter.loop.note()
        provider, known = copy(self.__wrapped__), len(context.tools)
        provider._resolve_working_folder(context)  # it refuses a run that has no scope
        folder, owner = self._claim(provider.scope or str(context.session_id))
        conversation = conversation_of(agent, context)
        provider.store = draft = _Draft(provider.store, self._self_governor, folder, owner)
        with within(conversation):
            await provider.before_run(agent=agent, context=context, **others)
        for tool in (tools := context.tools[known:]):
            tool.func = draft.committing(tool.func, conversation)
        listener = Listener(conversation, ignoring={tool.name for tool in tools})
        context.extend_middleware(provider.source_id, listener)

    def _claim(self, scope: str) -> tuple[str, Owner]:
        governor, owner = self._self_governor, self._self_ownership.of(scope)
        folder = name_of(scope, SCOPE)
        earlier = governor.adapter.owner_of(folder)
        is_theirs = earlier.subject in ("", owner.subject) and earlier.tenant in ("", owner.tenant)
        if owner.subject and not is_theirs:
            raise ValueError(f"The scope “{scope}” is someone else's. Give each person their own.")
        governor.claim(folder, owner)
        return folder, owner


class _Draft(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The store, as one run sees it. A tool saves a file and its description in separate calls."""

    def __init__(
        self, store: Any, governor: Governor[FoldersAdapter], folder: str, owner: Owner
    ) -> None:
        super().__init__(store)
        self._self_folders = Folders(store)
        self._self_governor, self._self_folder, self._self_owner = governor, folder, owner
        self._self_changes: dict[str, str | None] = {}

    def committing(self, tool: Any, conversation: Conversation) -> Any:
        @wraps(tool)
        async def call(*args: Any, **kwargs: Any) -> Any:
            # The provider's own lock is on the draft, which no other run shares.
            async with _store_write_lock(self.__wrapped__, self._self_folder):
                with within(conversation), verdicts() as seen:
                    self._self_changes.clear()
                    answer = await tool(*args, **kwargs)
                    await self._commit()
                    return notice_of(seen) or answer

        return call

    async def write(self, path: str, content: str, *, overwrite: bool = True) -> None:
        self._self_changes[path.partition("/")[2]] = content

    async def delete(self, path: str) -> bool:
        self._self_changes[path.partition("/")[2]] = None
        return bool(await self.__wrapped__.file_exists(path))

    async def read(self, path: str) -> Any:
        if self._is_hidden():
            return None
        text, name = await self.__wrapped__.read(path), path.partition("/")[2]
        if text and name == INDEX:
            names = await self._self_folders.names(self._self_folder)
            await self._report([name for name in names if f"**{name}**" in text])
        elif text and not _is_internal_file(name):
            await self._report([name])
        return text

    async def list_children(self, directory: str = "") -> Any:
        return [] if self._is_hidden() else await self.__wrapped__.list_children(directory)

    async def search(self, directory: str, pattern: str, *args: Any, **kwargs: Any) -> Any:
        if self._is_hidden():
            return []
        results = await self.__wrapped__.search(directory, pattern, *args, **kwargs)
        await self._report([result.file_name for result in results], pattern)
        return results

    def _is_hidden(self) -> bool:
        return self._self_governor.hides(self._self_folder, self._self_owner)

    async def _report(self, names: list[str], query: str | None = None) -> None:
        governor, folder = self._self_governor, self._self_folder
        with governor.searching(folder, query, self._self_owner) as hits:
            for name in names:
                if (value := await self._self_folders.get(folder, name)) is not None:
                    hits.append(Record(folder, name, value))

    async def _commit(self) -> None:
        governor, folder, changes = self._self_governor, self._self_folder, self._self_changes
        folders, names = self._self_folders, [n for n in changes if not _is_internal_file(n)]
        for name in names:
            if (content := changes[name]) is None:
                with governor.deleting(folder, name, self._self_owner):
                    await folders.delete(folder, name)
            else:
                kept = await folders.description(folder, name)
                description = changes.get(_description_file_name(name), kept)
                await self._save(name, value_of(content, description))
        if changes and not names:  # the agent has deleted a description alone
            for name in changes:
                await self.__wrapped__.delete(f"{folder}/{name}")
            await folders.reindex(folder)

    async def _save(self, name: str, value: Any) -> None:
        governor, folder, owner = self._self_governor, self._self_folder, self._self_owner
        governor.claim(folder, owner)
        old = await self._self_folders.get(folder, name)
        details = {"record_id": name, "replaces": old, "owner": owner}
        if write := await governor.apropose(folder, value, **details):
            with governor.writing(write):
                await self._self_folders.put(folder, name, value)
