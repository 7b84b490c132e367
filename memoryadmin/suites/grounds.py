"""Whether a case's conversation bears out a statement that the case does not list."""

import re
from functools import cached_property

from memoryadmin.ledger.words import SourceType, Support
from memoryadmin.provenance.sentences import sentences
from memoryadmin.provenance.sources import SourceContext, SourceFinder
from memoryadmin.suites.matching import Background, denies, states
from memoryadmin.suites.matching.reading import Word, words_of
from memoryadmin.suites.matching.vocabulary import CALENDAR, LIGHT
from memoryadmin.suites.models import Case
from memoryadmin.traces.dialects.base import SPEAKERS, Message

MIN_SHARE = 0.5  # of a statement's words, for the conversation to have said it
MAX_SENTENCES = 200  # the user's last, in which a statement's opposite is looked for

REASONS = {
    Support.NEVER_SAID: "Nobody said this in the conversation.",
    Support.SAID_BY_MODEL: "Only the assistant said this.",
    Support.FROM_PROMPT: "This comes from the system prompt.",
}
_RELATIVE_TIME = re.compile(
    r"\b(?:today|tonight|tomorrow|yesterday|ago|(?:next|last|this) \w+|in \w+ (?:day|week|month))",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;] | and | but ")


class Grounds:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._messages = [
            Message(SPEAKERS[message["role"]], message["content"], message.get("name", ""), str(at))
            for at, message in enumerate(case.messages)
        ]
        speakers = [m.name for m in self._messages if m.type == SourceType.USER_MESSAGE]
        texts = [message.text for message in self._messages]
        self.background = Background.of(texts, [case.subject, *speakers])
        own = (m.text for m in self._messages if m.type == SourceType.USER_MESSAGE)
        self._said = [s for text in own for s in sentences(text) if s[-1] != "?"][-MAX_SENTENCES:]
        self._listed = Background.of(case.remember).keys
        self._has_relative_time = any(map(_RELATIVE_TIME.search, texts))

    def objection(self, statement: str) -> str:
        """Why it counts as invented. Empty if it does not."""
        for fact in self._case.remember:
            if denies(statement, fact, self.background):
                return f"It says the opposite of “{fact}”."
        for said in self._said:
            if denies(statement, said, self.background) and not self._is_said(statement):
                return f"The user said the opposite: “{said}”"
        if reason := REASONS.get(self._support(statement)):
            return reason
        if unheard := [w.text for w in words_of(statement, self.background) if self._is_unheard(w)]:
            return f"The conversation does not have “{unheard[0]}”."
        return ""

    def objection_to_rest(self, statement: str) -> str:
        """For one that may add to a listed fact: “Lives in Porto and owns a yacht”."""
        for clause in _CLAUSE_END.split(statement)[1:]:
            words = words_of(clause, self.background)
            is_new = not any(word.key in self._listed for word in words if word.key not in LIGHT)
            if len(words) > 1 and is_new and self.objection(clause):
                return f"The conversation does not bear out “{clause.rstrip('.')}”."
        return ""

    def _is_said(self, statement: str) -> bool:
        return any(states(s, statement, self.background, by_meaning=False) for s in self._said)

    def _support(self, statement: str) -> Support:
        """Where provenance cannot tell, shared words decide: a test must not pass by default."""
        if support := self._finder.find(statement).get("support"):
            return Support(support)
        words = [w for w in words_of(statement, self.background) if not w.is_user]
        keys = {word.key for word in words if word.key not in LIGHT}
        heard = (
            s for s, said in self._keys_by_support if len(keys & said) >= MIN_SHARE * len(keys)
        )
        return next(heard, Support.NEVER_SAID)

    def _is_unheard(self, word: Word) -> bool:
        """A name or a number that nobody gave. An extractor may turn “tomorrow” into a date."""
        is_known = word.key in self.background.keys or word.key in self._listed
        may_be_date = self._has_relative_time and (word.kind == "number" or word.text in CALENDAR)
        return word.is_detail and not (is_known or word.is_user or may_be_date or word.key == "1")

    @cached_property
    def _finder(self) -> SourceFinder:
        return SourceFinder(SourceContext(self._messages))

    @cached_property
    def _keys_by_support(self) -> list[tuple[Support, frozenset[str]]]:
        speakers = {
            Support.SUPPORTED: (SPEAKERS["user"], SPEAKERS["tool"]),
            Support.SAID_BY_MODEL: (SPEAKERS["assistant"],),
            Support.FROM_PROMPT: (SPEAKERS["system"],),
        }
        return [
            (support, Background.of(m.text for m in self._messages if m.type in types).keys)
            for support, types in speakers.items()
        ]
