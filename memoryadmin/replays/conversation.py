"""Recorded messages in the Chat Completions form, where a result follows each tool call."""

import re
from typing import Any, NamedTuple

from memoryadmin.ledger.words import SourceType
from memoryadmin.traces.dialects.base import PROMPT, TOOL_CALL, Message

Turn = dict[str, Any]

_ROLES = {PROMPT: "system", SourceType.MODEL: "assistant"}


class _Open(NamedTuple):
    """A tool call whose result has not come yet."""

    recorded: Message
    id: str


def tool_name(recorded: str) -> str:
    """As the protocol allows it."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", recorded)[:64] or "tool"


class Conversation:
    """`earlier` has the model's tool calls, for instrumentations that record only their results."""

    def __init__(self, messages: list[Message], earlier: list[Message]) -> None:
        self.turns: list[Turn] = []
        self.calls: list[Message] = []
        self.is_patched = False  # a call or a result was missing, and an empty one stands in
        self._earlier = {message.call_id: message for message in earlier if message.call_id}
        self._open: list[_Open] = []
        for message in messages:
            if message.type == TOOL_CALL:
                self._call(message)
            elif message.type == SourceType.TOOL_RESULT:
                self._result(message)
            else:
                self._say(_ROLES.get(message.type, "user"), message.text)
        self._close()

    def _say(self, role: str, text: str) -> Turn:
        """Dialects give a turn in parts, and many models need the speakers to alternate."""
        if not (self.turns and self.turns[-1]["role"] == role):
            self._close()
            self.turns.append({"role": role, "content": ""})
        turn = self.turns[-1]
        turn["content"] = "\n\n".join(filter(None, [turn["content"], text]))
        return turn

    def _call(self, message: Message) -> _Open:
        self.calls.append(message)
        call = _Open(message, f"call{len(self.calls):05}")  # some servers take only nine characters
        function = {"name": tool_name(message.name), "arguments": message.text}
        calls = self._say("assistant", "").setdefault("tool_calls", [])
        calls.append({"id": call.id, "type": "function", "function": function})
        self._open.append(call)
        return call

    def _result(self, message: Message) -> None:
        by_id = (c for c in self._open if message.call_id and c.recorded.call_id == message.call_id)
        by_name = (c for c in self._open if message.name in ("", c.recorded.name))
        if not (call := next(by_id, None) or next(by_name, None)):
            known = self._earlier.get(message.call_id)
            self.is_patched |= not known
            call = self._call(known or Message(TOOL_CALL, "{}", message.name))
        self._answer(call, message.text)

    def _answer(self, call: _Open, text: str) -> None:
        self._open.remove(call)
        self.turns.append({"role": "tool", "tool_call_id": call.id, "content": text})

    def _close(self) -> None:
        self.is_patched |= bool(self._open)
        for call in list(self._open):
            self._answer(call, "")
