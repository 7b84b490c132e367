"""A conversation's turns: who spoke, what they answered, and whom each sentence is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from memoryadmin.ledger.words import SourceType
from memoryadmin.provenance.background import is_background
from memoryadmin.provenance.matcher import MAX_MESSAGE, Matcher, Words
from memoryadmin.provenance.sentences import plain, sentences, stems
from memoryadmin.provenance.support.transcripts import quoted_in, quotes_a_user
from memoryadmin.traces.dialects.base import PROMPT, Message
from memoryadmin.traces.dialects.placeholders import is_placeholder

MAX_SPLIT = 4000  # characters of a turn that are read sentence by sentence
LONG = 7  # turns of the user's side, from which a conversation counts as long
MAX_BARE_YES = 30  # characters. A longer answer may agree with only a part of what was said.

_DATA = ("{", "[", "```json")
_CUT_MARKS = (" […] ", " characters cut]", "[truncated]")
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|mine|we|our|us)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\byou(?:rs?)?\b", re.IGNORECASE)
_YES = re.compile(
    r"\W*(?:(?:yes|yeah|yep|yup|correct|exactly|indeed|agreed|(?:that.?s )?right|that.?s it"
    r"|sounds (?:good|right)|go ahead|do (?:it|that)|please do|let.?s do|i do|i did|i am$"
    r"|si|exacto|ja|genau|oui|sim|isso)\b|是|对|はい|そうです"
    r"|(?P<mild>ok|okay|sure|fine|of course|absolutely|definitely|perfect|vale|claro|d.accord)\b)"
)
_NO = re.compile(r"\W*(?:(?:no|nope|nah|not|never|nein|non|nao)\b|不|いいえ)")


class Sentence(NamedTuple):
    text: str
    stems: set[str]
    is_question: bool
    is_own: bool  # it states something, and not about the listener


@dataclass(eq=False)
class Turn:
    type: str
    text: str
    words: Words
    answers: "Turn | None" = None  # for a user's turn, the model's before it

    @cached_property
    def sentences(self) -> list[Sentence]:
        if len(self.text) > MAX_SPLIT:
            return [Sentence(self.text, self.words.all, is_question=False, is_own=True)]
        return [_sentence(text) for text in sentences(self.text)]

    @cached_property
    def own(self) -> set[str]:
        """Without “Your garden looks great”, which tells nothing of the speaker."""
        if self.type not in (SourceType.USER_MESSAGE, SourceType.MODEL):
            return self.words.all
        return {stem for each in self.sentences if each.is_own for stem in each.stems}

    @cached_property
    def asked(self) -> set[str]:
        """The words that the model put to the user just before, unless the answer is no."""
        if not self.answers or _NO.match(plain(self.text[:MAX_BARE_YES])):
            return set()
        return self.answers.words.all - self.answers.own

    @cached_property
    def confirmed(self) -> set[str]:
        """The model's words that the user said yes to."""
        if not (self.answers and (yes := _YES.match(plain(self.text[:MAX_BARE_YES])))):
            return set()
        if len(self.text) <= MAX_BARE_YES and not yes["mild"]:
            return self.answers.words.all
        return self.answers.words.all - self.answers.words.stated


class Conversation:
    """`matcher` has read `messages`, and its sets of words are used again."""

    def __init__(self, messages: Sequence[Message], matcher: Matcher) -> None:
        self._known = {m.text: w for m, w in zip(matcher.messages, matcher.words, strict=True)}
        self._quoted = _transcripts(messages)
        self._messages = self._unquoted(messages)
        quoted_prompts = [m for m in messages if m.type == PROMPT and m.text in self._quoted]
        said = [m for m in self._unquoted([*matcher.messages, *quoted_prompts]) if m.type != PROMPT]
        self.turns = [self._turn(m.type, m.text) for m in said if m.text.strip()]
        self.speakers = matcher.speakers

    @cached_property
    def witnesses(self) -> list[Turn]:
        """The turns that can bear a memory out. “Yes” is there once for each thing it answers."""
        answers = [
            self._turn(SourceType.USER_MESSAGE, text, answers)
            for text, answers in self._exchanges
            if text in self._known
        ]
        linked = {turn.text for turn in answers}
        rest = (turn for turn in self.turns if turn.type != SourceType.MODEL)
        return [*(turn for turn in rest if turn.text not in linked), *answers]

    @cached_property
    def answered(self) -> list[Turn]:
        """The model's turns without its last word, which often repeats the memory that it saves."""
        return [turn.answers for turn in self.witnesses if turn.answers]

    @cached_property
    def replies(self) -> list[Turn]:
        """All that the model said, except an extractor's own list of memories."""
        models = (turn for turn in self.turns if turn.type == SourceType.MODEL)
        return [turn for turn in models if not turn.text.lstrip().startswith(_DATA)]

    @cached_property
    def instructions(self) -> list[set[str]]:
        """The prompts' stems, two sentences at a time: a long prompt has most words somewhere."""
        prompts = dict.fromkeys(m.text[:MAX_MESSAGE] for m in self._messages if m.type == PROMPT)
        each = [set(stems(sentence)) for prompt in prompts for sentence in sentences(prompt)]
        return [one | other for one, other in pairwise([set(), *each])]

    @property
    def is_long(self) -> bool:
        return len(self.witnesses) >= LONG

    @cached_property
    def is_cut(self) -> bool:
        return any(
            len(turn.text) > 2 * MAX_MESSAGE
            or is_placeholder(turn.text)
            or any(mark in turn.text for mark in _CUT_MARKS)
            for turn in self.turns
            if turn.type != SourceType.MODEL or self._quoted
        )

    @property
    def _exchanges(self) -> list[tuple[str, Turn]]:
        """Each of the user's texts that follows the model's. Every model call repeats them."""
        found: dict[tuple[str, str], None] = {}
        before = ""
        for message in self._messages:
            if message.type == SourceType.USER_MESSAGE:
                if before:
                    found[message.text, before] = None
                before = ""
            elif message.type == SourceType.MODEL and message.text.strip():
                before = message.text
        return [(text, self._turn(SourceType.MODEL, before)) for text, before in found]

    def _unquoted(self, messages: Sequence[Message]) -> Sequence[Message]:
        if not self._quoted:
            return messages
        return [turn for message in messages for turn in self._quoted.get(message.text, [message])]

    def _turn(self, type_: str, text: str, answers: Turn | None = None) -> Turn:
        if text not in self._known:
            self._known[text] = Words.of(text)
        return Turn(type_, text, self._known[text], answers)


def _transcripts(messages: Sequence[Message]) -> dict[str, list[Message]]:
    """The turns that each text quotes. A system prompt's are examples, if a user's has some."""
    for author in SourceType.USER_MESSAGE, PROMPT:
        texts = {message.text for message in messages if message.type == author}
        if quoting := [text for text in texts if quotes_a_user(text)]:
            if is_background(list(messages)):
                return {text: quoted_in(text, opening=PROMPT) for text in quoting}
            if author != PROMPT:
                return {text: quoted_in(text, opening=author) for text in quoting}
    return {}


def _sentence(text: str) -> Sentence:
    is_question = text.endswith(("?", "\uff1f"))
    is_addressed = bool(_SECOND_PERSON.search(text)) and not _FIRST_PERSON.search(text)
    return Sentence(text, set(stems(text)), is_question, not (is_question or is_addressed))
