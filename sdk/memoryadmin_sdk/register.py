import json

from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.spool import Spool


class Register:
    """Whose each address is, where only the application can say: a session, or a directory."""

    def __init__(self, spool: Spool, store: str) -> None:
        self._spool, self._queue = spool, json.dumps(["owners", store])

    def note(self, address: str, owner: Owner) -> None:
        if self.owner_of(address) != owner:
            self._spool.add(self._queue, json.dumps(owner).encode(), key=address)

    def owner_of(self, address: str) -> Owner | None:
        body = self._spool.get(self._queue, address)
        return Owner(*json.loads(body)) if body else None

    def addresses(self) -> list[str]:
        return self._spool.keys(self._queue)

    def forget(self, subject: str, tenant: str) -> None:
        """It names them, so an erasure clears it too."""
        self._spool.discard_alike(self._queue, json.dumps([subject, "user", tenant]).encode())
