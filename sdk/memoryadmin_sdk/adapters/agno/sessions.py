"""Agno's sessions, with their runs and all else that quotes them. An address is a session_id."""

import json
from collections.abc import Iterable
from typing import Any

from memoryadmin_sdk.adapter import Copy, Lifespan, ThreadAdapter, Wanted
from memoryadmin_sdk.adapters.agno import SESSIONS
from memoryadmin_sdk.adapters.agno.tables import NO_USER, Tables, by_user_id, moment
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.conversation import Said, said_by
from memoryadmin_sdk.ids import same_id
from memoryadmin_sdk.ownership import Ownership

_ITS = "session_id = :id"
# A session's rows in each table. The session's own goes last, since it says whose they are.
_ROWS = {
    "transcripts": "agno_session_id = :id",
    "learnings": f"{_ITS} AND learning_type = 'session_context'",
    **dict.fromkeys(("trace", "tool_results", "approvals", "compactions", "job", "runs"), _ITS),
    "session": _ITS,
}
# Agno's own delete leaves the last two behind.
_WITH_A_USER = ("session", "runs", "approvals", "trace")


def wrap(db: Any, setup: Any) -> Any:
    raise TypeError("Leave `system` out: govern(db) governs Agno's memories and its sessions.")


def connect(settings: dict[str, str], name: str) -> "Sessions":
    return Sessions(Tables.connected(settings, "session"), name, Ownership())


def said_in(messages: Iterable[dict[str, Any]]) -> list[Said]:
    return [
        said
        for message in messages
        if message.get("content")
        for said in said_by(
            message["role"], text_of(message["content"]), message.get("tool_name") or ""
        )
    ]


def said_during(run: dict[str, Any]) -> list[Said]:
    return said_in(each for each in run.get("messages") or () if not each.get("from_history"))


class Sessions(ThreadAdapter):
    system = SESSIONS

    def __init__(self, tables: Tables, name: str, ownership: Ownership) -> None:
        super().__init__(name, by_user_id(ownership))
        self._tables = tables

    def default_copy(self) -> Copy:
        return self._tables.database.copy

    def locator(self, address: str) -> str:
        """Its user_id, so that one `subject` function serves memories and sessions."""
        listings = (self._tables.select("user_id", kind, _ITS, id=address) for kind in _WITH_A_USER)
        return next((user for rows in listings for (user,) in rows if user), NO_USER)

    def addresses(self) -> set[str]:
        return {thread for thread, _ in self._users()}

    def homes_of(self, person: Wanted) -> set[str]:
        """Also a shared session in which they had a run: its later runs and summary quote them."""
        owners = ((thread, self.ownership.of(user)) for thread, user in self._users())
        return {
            thread
            for thread, owner in owners
            if owner.tenant == person.tenant and same_id(owner.subject, person.subject)
        } | set(filter(lambda t: self.is_home(t, person), self._claimed()))

    def exists(self, thread: str) -> bool:
        return bool(self._tables.select("1", "session", _ITS, id=thread))

    def lifespan(self, thread: str) -> Lifespan | None:
        select = self._tables.select
        if not any(select("DISTINCT 1", kind, its, id=thread) for kind, its in _ROWS.items()):
            return None
        rows = select("created_at, updated_at", "session", _ITS, id=thread)
        for kind in ("runs", "job"):
            rows += select("MIN(created_at), MAX(updated_at)", kind, _ITS, id=thread)
        times = [at for row in rows for at in row if at]
        return Lifespan(moment(min(times, default=None)), moment(max(times, default=None)))

    def transcript(self, thread: str) -> list[Said]:
        in_order = f"{_ITS} ORDER BY run_index, created_at"
        runs = self._tables.select("CAST(run_data AS TEXT)", "runs", in_order, id=thread)
        return [said for (run,) in runs for said in said_during(json.loads(run))]

    def delete_thread(self, thread: str) -> None:
        tables = self._tables
        for space, path in tables.select("namespace, path", "tool_results", _ITS, id=thread):
            tables.delete("files", "namespace = :space AND path = :path", space=space, path=path)
        tables.delete_traces(_ITS, id=thread)
        for kind, its in _ROWS.items():
            tables.delete(kind, its, id=thread)

    def probe(self, person: Wanted) -> None:
        self._tables.database.probe(self._tables["session"])

    def purge(self) -> str:
        return self._tables.database.purge()

    def close(self) -> None:
        self._tables.database.close()

    def _claimed(self) -> Iterable[str]:
        """Sessions with no user_id, whose person the application named with `serving`."""
        return self.register.addresses() if self.register else ()

    def _users(self) -> set[tuple[str, str]]:
        listings = (self._tables.select("DISTINCT session_id, user_id", k) for k in _WITH_A_USER)
        return {(thread, user or NO_USER) for rows in listings for thread, user in rows if thread}
