"""ADK keeps everything under an application's name and a user's id."""

import json
from typing import NamedTuple

from memoryadmin_sdk.adapter import Adapter, RecordAdapter, Wanted
from memoryadmin_sdk.ownership import Owner, Ownership


class User(NamedTuple):
    app_name: str
    user_id: str

    @classmethod
    def at(cls, address: str) -> "User":
        """Of a record's address, or of a thread's."""
        return cls(*parts_of(address)[:2])

    @property
    def address(self) -> str:
        return json.dumps(self, ensure_ascii=False)

    def thread(self, session_id: str) -> str:
        """A session's id is unique only among its user's."""
        return json.dumps([*self, session_id], ensure_ascii=False)


def parts_of(address: str) -> list[str]:
    """Empty ones for an address in another form, such as a bare session id from ADK's traces."""
    return json.loads(address) if address.startswith('["') else ["", "", ""]


class ByUser(Adapter):
    def __init__(self, name: str, ownership: Ownership) -> None:
        super().__init__(name, ownership.or_else(lambda user: user.user_id))
        self._is_by_user_id = ownership.subject is None

    def locator(self, address: str) -> User:
        return User.at(address)

    def narrowing(self, person: Wanted) -> dict[str, str]:
        """What a listing can be narrowed to, unless the application names people otherwise."""
        return {"user_id": person.subject} if self._is_by_user_id else {}


class RecordsByUser(ByUser, RecordAdapter):
    filters_reads = True

    def address_of(self, owner: Owner) -> str:
        if self.ownership.address_for:
            return User(*self.ownership.home_of(owner)).address
        return User("memoryadmin", owner.subject).address
