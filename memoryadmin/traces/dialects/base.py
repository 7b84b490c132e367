from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.spans import Span

# Two types of message that are never a memory's source.
PROMPT = "prompt"  # the application's own instructions
TOOL_CALL = "tool_call"  # the model asks for a tool; the text is the arguments as JSON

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


class Gap(StrEnum):
    """Something that spans can fail to show."""

    CONTENT = "content"
    USER = "user"
    IDS = "ids"
    WRITES = "writes"
    TOOLS = "tools"
    SCRUBBING = "scrubbing"
    CONTEXT = "context"  # for the gate, which is asked before the spans arrive


@dataclass(frozen=True, slots=True)
class Message:
    type: str  # a SourceType, PROMPT or TOOL_CALL
    text: str
    name: str = ""  # the speaker or the tool
    id: str = ""  # the span or context item that it is in
    call_id: str = ""  # pairs a tool call with its result


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Arguments and result are the tool's own, with the framework's wrapping taken off."""

    name: str
    arguments: Any
    result: Any  # None when the span shows no answer
    failed: bool = False
    id: str = ""

    @property
    def is_over(self) -> bool:
        return self.failed or self.result is not None


class Dialect:
    """Span values are whatever a sender put there, so no method may assume a type, or raise."""

    name: ClassVar[str] = "Other"
    setup: ClassVar[str] = ""  # the code that makes an application send these spans
    packages: ClassVar[str] = ""  # what `setup` needs from pip, besides OpenTelemetry
    npm_packages: ClassVar[str] = ""  # instead, if `setup` is JavaScript
    makes_provider: ClassVar[bool] = False  # if not, `setup` follows code that defines `provider`
    advice: ClassVar[dict[Gap, str]] = {}  # the setting that closes each gap, with `code` marked

    def claims(self, span: Span) -> bool:
        """Runs for every span received, so it must be cheap."""
        return False

    def role(self, span: Span) -> Role:
        return Role.OTHER

    def user(self, span: Span) -> str:
        """The user, where the dialect has a place for one other than `user.id`."""
        return ""

    def thread(self, span: Span) -> str:
        return ""

    def tool_call(self, span: Span) -> ToolCall | None:
        """Asked only of spans whose role is `TOOL`."""
        return None

    def inputs(self, span: Span) -> list[Message]:
        """What the span was given: the prompt, the conversation so far, tools' results."""
        return []

    def outputs(self, span: Span) -> list[Message]:
        """What it produced: the model's text and tool calls, or retrieved documents."""
        return []

    def memory_events(self, span: Span) -> list[MemoryEvent]:
        """Events that the span states outright. `ingest.tools` reads the calls of memory tools."""
        return []
