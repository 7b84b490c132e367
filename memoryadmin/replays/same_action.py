"""What counts as the same action again. A model seldom repeats itself word for word."""

import re
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, NamedTuple

from memoryadmin.core.errors import Refused
from memoryadmin.provenance.terms import MAX_LEAVES, leaves, places_of, terms
from memoryadmin.replays.chat import Nonsense, Reply
from memoryadmin.replays.conversation import tool_name
from memoryadmin.replays.models import Trial
from memoryadmin.traces.dialects.base import TOOL_CALL, Message
from memoryadmin.traces.dialects.values import parsed
from memoryadmin_sdk.parts import spelt

MAX_WORDS, MAX_SHORT = 20, 4

Result = Trial.Result


class Texts(NamedTuple):
    """The terms of each."""

    memory: set[str]
    asked: set[str]  # what the user last said
    rest: set[str]  # the whole prompt, without the memory

    @classmethod
    def of(cls, memory: str, asked: str, rest: str) -> "Texts":
        return cls(terms(memory), terms(asked), terms(rest))


@dataclass
class Check:
    """An argument, or with no name an answer, has this very value or else these words."""

    name: str
    value: Any = None
    words: list[str] | None = None

    def is_met_by(self, value: Any) -> bool:
        if self.words is None:
            return _bare(value) == _bare(self.value)
        wanted, given = terms(" ".join(self.words)), terms(spelt(value))
        # “14 Elm Street” is not “12 Elm Street”, however many words they share.
        numbers = {term for term in wanted if term[0].isdigit()}
        return numbers <= given and 3 * len(wanted & given) >= 2 * len(wanted)

    def __str__(self) -> str:
        if self.words is None:
            value = f"“{self.value}”" if isinstance(self.value, str) else spelt(self.value)
            return f"{self.name or 'the argument'} is {value}"
        words = ", ".join(f"“{word}”" for word in self.words)
        has = "has most of the words" if len(self.words) > 2 else "has"
        return f"{self.name} {has} {words}".strip()


@dataclass
class Action:
    tool: str  # empty for an answer
    checks: list[Check]

    @classmethod
    def of(cls, made: Message, texts: Texts) -> "Action":
        if made.type == TOOL_CALL:
            return cls(tool_name(made.name), _in_question(parsed(made.text), texts))
        if words := _words_from_memory(made.text, texts):
            return cls("", [Check("", words=words)])
        raise Refused(
            "The answer repeats no word of this memory, "
            "so a replay could not tell whether the memory changed it."
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Action":
        return cls(stored["tool"], [Check(**check) for check in stored["checks"]])

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if not self.tool:
            return f"an answer that {self.checks[0]}"
        if not self.checks:
            return f"any call of {self.tool}"
        return f"a call of {self.tool} in which {' and '.join(map(str, self.checks))}"

    def result_of(self, reply: Reply) -> Trial.Result:
        """An answer that is cut short or unreadable does not show that the action went away."""
        given = [parsed(call.arguments) for call in reply.calls if call.name == self.tool]
        readable = [arguments for arguments in given if isinstance(arguments, dict)]
        if any(map(self._is_met_by, readable if self.tool else [reply.text])):
            return Result.SAME
        if reply.is_cut:
            raise Nonsense("The answer was cut short, by the limit on tokens or by a filter.")
        if len(readable) < len(given):
            raise Nonsense("The model's tool call is not valid JSON.")
        if not (reply.text.strip() or reply.calls):
            raise Nonsense("The answer is empty.")
        return Result.OTHER_VALUES if given else Result.DIFFERENT

    def _is_met_by(self, arguments: Any) -> bool:
        given = list(leaves(arguments))
        return all(
            any(check.name in ("", name) and check.is_met_by(value) for name, value in given)
            for check in self.checks
        )


def _in_question(arguments: Any, texts: Texts) -> list[Check]:
    """The values that the memory has. If it has none, the short ones that the user did not give."""
    from_memory, unasked = [], []
    for name, value in islice(leaves(arguments), MAX_LEAVES):
        is_flag = isinstance(value, bool) or value in (None, "", [], {})
        own = terms(name if is_flag else str(value))
        if not own - texts.asked:
            continue
        is_phrase = isinstance(value, str) and len(value.split()) > 1
        if is_phrase and (words := _words_from_memory(value, texts)):
            from_memory.append(Check(name, words=words))
        elif (own & texts.memory) if is_flag else own <= texts.memory:
            from_memory.append(Check(name, value))
        elif not is_phrase or len(own) <= MAX_SHORT:
            unasked.append(Check(name, value))
    return from_memory or unasked


def _words_from_memory(text: str, texts: Texts) -> list[str]:
    """Those that only the memory could have supplied, if there are such."""
    shared = (terms(text) & texts.memory) - texts.asked
    places = places_of(shared - texts.rest or shared, text)
    return list({text[a:b].casefold(): text[a:b] for a, b in places}.values())[:MAX_WORDS]


def _bare(value: Any) -> str:
    """The same for 40, 40.0 and “40”, and for “GW-100” and “gw 100”."""
    text = spelt(value).casefold().strip()
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return text.rstrip("0").rstrip(".") if "." in text else text
    return re.sub(r"[\W_]", "", text) or text
