"""What the wrappers of one `Memory` have in common."""

import threading
import weakref
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from llama_index.core.llms import ChatMessage

from memoryadmin_sdk.conversation import Said, said_by
from memoryadmin_sdk.ownership import Owner

T = TypeVar("T")

_ROLES = {"function": "tool", "chatbot": "assistant", "model": "assistant"}


class Session(NamedTuple):
    id: str
    owner: Owner


def said_in(messages: Iterable[ChatMessage]) -> list[Said]:
    spoken = ((message.role.value, message.content or "") for message in messages)
    return [said for role, text in spoken for said in said_by(_ROLES.get(role, role), text)]


class Live(Generic[T]):
    """The objects at each address, for as long as the application keeps them."""

    def __init__(self) -> None:
        self._at: dict[str, dict[int, weakref.ref[T]]] = {}
        self._lock = threading.RLock()  # the collector may call `_drop` in the midst of `add`

    def add(self, address: str, target: T) -> None:
        key = id(target)
        with self._lock:
            added = {key: weakref.ref(target, lambda _: self._drop(address, key))}
            self._at[address] = self._at.get(address, {}) | added

    def at(self, address: str) -> list[T]:
        targets = (ref() for ref in self._at.get(address, {}).values())
        return [target for target in targets if target is not None]

    def addresses(self) -> list[str]:
        return list(self._at)

    def _drop(self, address: str, key: int) -> None:
        with self._lock:
            if rest := {k: ref for k, ref in self._at.get(address, {}).items() if k != key}:
                self._at[address] = rest
            else:
                self._at.pop(address, None)
