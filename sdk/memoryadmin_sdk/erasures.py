import json
import logging
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from memoryadmin_sdk.adapter import LiveRun
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.ids import canonical_id
from memoryadmin_sdk.server import Unavailable
from memoryadmin_sdk.span_context import SPANS

logger = logging.getLogger("memoryadmin_sdk")

MAX_HOLDINGS = 200  # in one question to `erasures/missed`


class Erased(Exception):
    """What was to be resumed holds the data of a person who has since been erased."""


class Erasures:
    """When people were erased: as seen on this machine, or else as the server says."""

    def __init__(self, connection: Connection, store: str) -> None:
        self._spool, self._backlog = connection.spool, connection.backlog
        self._server, self._store = connection.server, store
        self.clock_lead = timedelta()  # of our clock over the server's

    def note(self, subject: str, tenant: str) -> None:
        SPANS.forget(subject)
        self._backlog.erase((tenant, subject))
        now = json.dumps(datetime.now(UTC).isoformat()).encode()
        self._spool.add("erasures", now, key=mark_of("", tenant, canonical_id(subject)))

    def since(self, subject: str, tenant: str, at: datetime | None) -> bool:
        # The server dates an erasure by its request, and the data could be read until later.
        noted = self._spool.get("erasures", mark_of("", tenant, canonical_id(subject)))
        if noted and (not at or at <= datetime.fromisoformat(json.loads(noted))):
            return True
        at = at and at - self.clock_lead
        question = {"store": self._store, "subject": subject, "tenant": tenant, "since": at}
        try:
            return bool(self._server.call("erasures/check", question)["erased"])
        except Unavailable as error:
            logger.warning("Only the erasures seen on this machine were checked. %s", error)
            return False

    def stop_erased(self, runs: Sequence[LiveRun]) -> None:
        """Another process may carry out the erasure, and a run here would save its data again."""
        for start in range(0, len(runs), MAX_HOLDINGS):
            some = runs[start : start + MAX_HOLDINGS]
            question = {
                "store": self._store,
                "since": min(run.began for run in some) - self.clock_lead,
                "holdings": [{"subject": run.subject, "tenant": run.tenant} for run in some],
            }
            for erased in self._server.call("erasures/missed", question):
                run = some[erased["index"]]
                if run.began - self.clock_lead <= datetime.fromisoformat(erased["at"]):
                    run.stop_saving()
