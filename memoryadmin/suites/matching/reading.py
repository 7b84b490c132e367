"""Reads a statement as words, each with what the words around it make of it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from memoryadmin.suites.matching import vocabulary
from memoryadmin.suites.matching.spelling import respelt
from memoryadmin.suites.matching.vocabulary import FILLER, RELATIONS, key_of

_TOKEN = re.compile(
    r"(?:PAST|PLANNED)_|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\d+(?:\.\d+)?"
    r"|[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_][^\W_\u3040-\u30ff\u3400-\u9fff]*|[,;.!?\n]"
)
_STOPS = (".", "!", "?", "\n", ";")
_BREAKS = (*_STOPS, ",", "and", "but", "while", "whereas", "although", "though", "because")
_NAME_AMID = re.compile(r"(?<=[\w,] )[^\W\d_]+")
_SOMEONE_ELSE = re.compile(r"\b[Mm]y (?:\w+ )?(\w+),? (?:is called |is |called )?([^\W\d_]+)")
_INTRODUCTION = re.compile(
    r"\b(?:I'm|I am|my name(?: is|'s)|call me|this is|(?:hi|hello|dear|thanks|thank you),?) "
    r"(?=(\w\w+))",
    re.IGNORECASE,
)
_TIMES = {"PAST_": "past", "PLANNED_": "planned"}


@dataclass(frozen=True, eq=False)
class Background:
    """What a conversation shows about words. A name is in lower case."""

    keys: frozenset[str] = frozenset()
    common: frozenset[str] = frozenset()  # words that it has in lower case
    names: frozenset[str] = frozenset()
    own_names: frozenset[str] = frozenset()  # the user's
    others: frozenset[str] = frozenset()  # those of the user's family, friends and pets

    @classmethod
    def of(cls, texts: Iterable[str], own_names: Iterable[str] = ()) -> "Background":
        text = respelt("\n".join(texts))
        given = [word for word in _TOKEN.findall(respelt(" ".join(own_names))) if word.isalpha()]
        given += [name for name in _INTRODUCTION.findall(text) if name.istitle()]
        tokens = {*_TOKEN.findall(text), *given}
        named = {word for word in _NAME_AMID.findall(text) if word.istitle()}.union(given)
        others = (n for who, n in _SOMEONE_ELSE.findall(text) if key_of(who) in RELATIONS)
        return cls(
            frozenset(_key(token.casefold()) for token in tokens),
            frozenset(token for token in tokens - {*given} if token.islower()),
            frozenset(name.casefold() for name in named),
            frozenset(name.casefold() for name in given),
            frozenset(name.casefold() for name in others if name.istitle()),
        )

    def may_be_user(self, name: str) -> bool:
        return name in self.own_names or not (self.own_names or name in self.names)


@dataclass(frozen=True, eq=False)
class Word:
    text: str  # in lower case
    key: str
    kind: str  # "word", "name" or "number"
    clause: int
    opens: bool  # it stands where its clause's verb would
    is_user: bool  # the name of the person whom the memories are about
    is_negated: bool
    is_owned: bool  # as in "her dog"
    time: str  # "past", "planned", or empty for now
    owner: str  # the key of whoever else its clause is about
    direction: str  # "from" or "to", before a name or a number

    @property
    def is_detail(self) -> bool:
        return self.kind != "word"

    def is_like(self, other: "Word") -> bool:
        if self.kind == other.kind == "name":  # "Daniel" and "Daniele" have one stem
            return self.text.removesuffix("s") == other.text.removesuffix("s")
        return self.key == other.key


@dataclass
class _Scope:
    """What holds for the rest of a clause."""

    clause: int = 0
    is_negated: bool = False
    is_owned: bool = False
    time: str = ""
    owner: str = ""
    is_open: bool = True  # no word of it has been read


@lru_cache(4096)
def words_of(text: str, background: Background) -> tuple[Word, ...]:
    words: list[Word] = []
    scope = _Scope()
    for joint, tokens in _clauses(text):
        is_first = joint in _STOPS
        if is_first or _stands_alone(tokens):
            is_same_subject = not is_first and not {"user", "i"} & {t.lower() for t in tokens[:2]}
            scope = _Scope(scope.clause + 1, owner=scope.owner if is_same_subject else "")
        words += _read(tokens, scope, is_first, background)
    return tuple(words)


def _clauses(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each with the mark or word that joins it to the one before."""
    joint, tokens = ".", list[str]()
    for token in (*_TOKEN.findall(respelt(text)), "."):
        if token.lower() not in _BREAKS:
            tokens.append(token)
        elif tokens:
            yield joint, tokens
            joint, tokens = token, []
        elif token in _STOPS:
            joint = token


def _stands_alone(tokens: list[str]) -> bool:
    """A short item of a list, as in “likes neither tea, coffee nor milk”, goes on its clause."""
    first = tokens[0].lower()
    is_verb = key_of(first) in (*vocabulary.LIGHT, "live") or first in ("is", *vocabulary.DISLIKES)
    is_counted = first[0].isdigit() and len(tokens) > 1
    is_list = len(tokens) == 1 or bool({"or", "nor"} & {*tokens[:3]})
    return is_verb or is_counted or first in vocabulary.NEGATIONS or not is_list


def _read(tokens: list[str], scope: _Scope, is_first: bool, known: Background) -> Iterator[Word]:
    lower = [token.casefold() for token in tokens]
    # "Email is not wanted" denies what came before it, too.
    ends_denied = "not" in lower[-2:] and len(lower) > 2 and lower[-3] in ("is", "are")
    for at, (token, text) in enumerate(zip(tokens, lower, strict=True)):
        before, after = lower[at - 1] if at else "", lower[at + 1 : at + 3]
        if token in _TIMES:
            scope.time = _TIMES[token]
            continue
        if text in vocabulary.NEGATIONS or text in vocabulary.DISLIKES:
            is_chained = text in ("nor", "no") and scope.is_negated
            scope.is_negated = is_chained or not scope.is_negated
            if text in vocabulary.NEGATIONS:
                continue
            text = "like"
        starts = is_first and not at
        is_letter = len(token) == 1 and token.isupper() and token != "I" and not starts
        if (text in FILLER and not is_letter) or (text == "am" and not before[:1].isdigit()):
            scope.is_owned |= text in vocabulary.POSSESSIVES
            continue
        kind = _kind(token, starts, known)
        is_person = starts and _is_person(token, after, known)
        is_user = is_person and known.may_be_user(text)
        is_other = text in known.others or (is_person and not is_user and bool(known.own_names))
        key = _key(text)
        if scope.is_open and (key in RELATIONS or is_other) and before != "a":
            scope.owner = key
        is_noun = before in ("a", "an", "the") or ("is" in after and key not in vocabulary.KNOWN)
        yield Word(
            text,
            key,
            "name" if is_person else kind,
            scope.clause,
            opens=scope.is_open and kind == "word" and not is_noun,
            is_user=is_user,
            is_negated=scope.is_negated or ends_denied,
            is_owned=scope.is_owned,
            time=scope.time,
            owner=scope.owner,
            direction=before if before in ("from", "to") and kind != "word" else "",
        )
        scope.is_open &= is_user


def _key(text: str) -> str:
    return (text.lstrip("0") or "0") if text[0].isdigit() else key_of(text)


def _kind(token: str, starts: bool, known: Background) -> str:
    text = token.casefold()
    if token[0].isdigit() and "@" not in token:
        return "number"
    if not token.isalpha() or text.removesuffix("s") in vocabulary.CALENDAR:
        return "name"
    is_plain = key_of(text) in vocabulary.KNOWN and len(text) > 1
    if starts or token.islower():
        is_named = text in known.names and text not in known.common
        return "name" if is_named and not is_plain else "word"
    return "name" if token[0].isupper() and not is_plain else "word"


def _is_person(token: str, after: list[str], known: Background) -> bool:
    """Of a first word: as in “Ann lives in Porto” or “Ann's dog”, but not “Budget is 500”."""
    text = token.casefold()
    if text in known.own_names:
        return bool(after)
    if not (token.istitle() and after) or text in known.common or key_of(text) in vocabulary.KNOWN:
        return False
    verb = after[-1] if after[0] in ("is", "does", "never", "past_") else after[0]
    is_personal = key_of(verb) in (*vocabulary.LIGHT, "live") and verb.endswith("s")
    return is_personal or verb in ("s", "allergic")
