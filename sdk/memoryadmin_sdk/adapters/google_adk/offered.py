import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable

MAX_OFFERED = 100_000


class Offered:
    """The events that this process has already put to the gate.

    Agents hand over the whole session after every turn. Offered again, an event that was
    deleted since would come back, and one that is held would hold up each later turn.
    """

    def __init__(self) -> None:
        self._hashes: OrderedDict[int, None] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, event: Hashable) -> bool:
        return hash(event) in self._hashes

    def add(self, events: Iterable[Hashable]) -> None:
        with self._lock:
            self._hashes.update(dict.fromkeys(map(hash, events)))
            while len(self._hashes) > MAX_OFFERED:
                self._hashes.popitem(last=False)
