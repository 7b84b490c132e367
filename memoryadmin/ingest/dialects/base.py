from dataclasses import dataclass
from typing import Any

from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Role, SourceType

PROMPT = "prompt"  # the application's own instructions, which are never a memory's source

SPEAKERS: dict[str, str] = {
    "user": SourceType.USER_MESSAGE,
    "human": SourceType.USER_MESSAGE,
    "assistant": SourceType.MODEL,
    "ai": SourceType.MODEL,
    "model": SourceType.MODEL,
    "tool": SourceType.TOOL_RESULT,
    "function": SourceType.TOOL_RESULT,
    "system": PROMPT,
    "developer": PROMPT,
}


@dataclass(frozen=True, slots=True)
class Message:
    type: str  # a SourceType, or PROMPT
    text: str
    name: str = ""  # the speaker or the tool
    id: str = ""


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any
    result: str | None  # None when the span shows no answer
    failed: bool


class Dialect:
    """Span values are whatever a sender put there, so no method may assume a type, or raise."""

    def claims(self, span: Span) -> bool:
        return False

    def role(self, span: Span) -> Role:
        return Role.OTHER

    def user(self, span: Span) -> str:
        """The user, where the dialect has a place for one other than `user.id`."""
        return ""

    def thread(self, span: Span) -> str:
        return ""

    def tool_call(self, span: Span) -> ToolCall | None:
        return None

    def messages(self, span: Span) -> list[Message]:
        return []

    def memory_events(self, span: Span) -> list[MemoryEvent]:
        """Events that the span states outright. Calls of memory tools are read by their name."""
        return []
