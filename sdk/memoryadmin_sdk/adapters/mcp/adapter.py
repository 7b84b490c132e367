"""What the proxy needs to know of a memory server, beyond what any adapter tells."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from memoryadmin_sdk.adapter import Copy, Record, RecordAdapter, Where
from memoryadmin_sdk.adapters.mcp.session import Refused
from memoryadmin_sdk.adapters.mcp.tools import Call, Caller, Json, ToolError, data_of
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.ownership import Owner

SEARCH_FAULTS = (ToolError, Refused, TimeoutError)


@dataclass(frozen=True)
class Options:
    """Those of `memoryadmin-sdk mcp` that describe the store."""

    name: str
    user: str = ""
    tenant: str = ""
    person_entity: str = ""
    user_argument: str = "user_id"
    copy: str = "shared"

    def __post_init__(self) -> None:
        if self.person_entity and self.person_entity.count("*") != 1:
            raise ValueError("--person-entity needs one * for the person's id, as in 'user:*'.")


@dataclass(eq=False)
class Proposal:
    """One record of a call that writes."""

    address: str
    value: Any
    record_id: str = ""
    options: Json = field(default_factory=dict)
    replaces: Any = None
    place: tuple[int, ...] = ()  # in the lists of the call's arguments
    needs: "Proposal | None" = None  # it cannot be saved without that one


class ToolStore(RecordAdapter):
    """A store that is reached only through its server's tools."""

    does: Mapping[str, str]  # by tool: write, search, delete or nothing
    options: Options
    caller: Caller
    turn: AbstractContextManager[object] = nullcontext()  # around each call that changes the store
    # Around a client's whole change, where what it does depends on the one before.
    queue: AbstractContextManager[object] = nullcontext()

    def ask(self, tool: str, arguments: Json) -> Any:
        with self.turn:
            return self.data_of(Call(tool, arguments), self.caller(tool, arguments))

    def data_of(self, call: Call, result: Json) -> Any:
        does = self.does.get(call.tool)
        return data_of(result, does if does in ("write", "delete") else "search", call.arguments)

    def default_copy(self) -> Copy:
        return Copy(self.options.copy)

    def id_of(self, value: Any) -> str:
        """For a record that has no id. Two people's own servers never give the same one."""
        return hash_of([self.options.user, value])[:16]

    def read(self, address: str, record_id: str) -> Any:
        return next((r.value for r in self.records(address) if r.id == record_id), None)

    def write(self, address: str, record_id: str, value: Any, options: Json) -> str | None:
        """A call that was held whole is made as the client made it."""
        if options.get("whole"):
            self.ask(options["tool"], value)
            return None
        return self.write_record(address, record_id, value, options)

    @abstractmethod
    def write_record(self, address: str, record_id: str, value: Any, options: Json) -> str | None:
        """As `write`, for one record of a call."""

    @abstractmethod
    def proposals(self, call: Call) -> list[Proposal]:
        """What a call to a write tool would save."""

    def claims(self, proposal: Proposal, caller: Owner) -> Owner | None:
        """What to note of the address, where the caller tells more than the address does."""
        return None

    def other_text(self, call: Call) -> list[Any]:
        """What else the call would hand to the store, such as a title."""
        return []

    def replacing(self, call: Call) -> AbstractContextManager[None]:
        """Around a write, which may remove a record that it names by its old text."""
        return nullcontext()

    def is_indivisible(self, call: Call) -> bool:
        """Whether leaving one record out would garble the others."""
        return False

    def reduced(self, call: Call, allowed: Sequence[Proposal]) -> Json:
        """The call's arguments, with only these of its records."""
        return call.arguments

    def ids_given(self, call: Call, allowed: Sequence[Proposal], data: Any) -> list[str]:
        """Each record's id, once the server has answered. An input has none."""
        return [proposal.record_id for proposal in allowed]

    @abstractmethod
    def deletions(self, call: Call) -> list[Where]:
        """What a call to a delete tool would remove."""

    def at_stake(self, call: Call) -> list[Where]:
        """What a delete that names no record may remove. Asked before the call and after it."""
        return []

    @abstractmethod
    def hits(self, call: Call, data: Any) -> list[Record]:
        """What a call to a search tool returned."""
