"""Tells a contradiction from two things that can both be true. It errs towards silence."""

import re
from functools import lru_cache

from memoryadmin.ledger.outline import outline
from memoryadmin.provenance.sentences import likeness, plain, stems
from memoryadmin_sdk.parts import is_document

MAX_CHARACTERS, MAX_WORDED = 400, 4000  # that are read for claims, and for likeness
NEAR_DUPLICATE = 0.8

# What a person has only one of at a time.
_VERBS = {
    "home": r"(?:liv(?:e|es|ing)|resid(?:e|es|ing)|based|located) in|(?:moved|relocated) to"
    r"|vive en|wohnt in|lebt in|habite a|mora (?:em|no|na)",
    "employer": r"(?:works?|working|employed) (?:at|for|by)|trabaja (?:en|para)|arbeitet bei",
    "job": r"works? as an?",
    "birthday": r"born (?:on|in(?= \d))",
    "birthplace": r"born in(?! \d)",
    "spouse": r"married to",
    "name": r"(?:is|am) (?:called|named)|goes by|be called",
    "language": r"(?:repl(?:y|ies)|answers?|responses?|respond) in"
    r"(?= [a-z]+(?:ish|ch|an|ese|ic|i)\b)",
    "contact": r"(?:contacted|reached) (?:by|via)",
}
_NOUNS = (
    "address|email|phone|(?:phone|mobile|account|membership) number|name|size|plan|tier|language"
    "|timezone|time zone|birthday|birth|age|city|country|employer|manager|budget|currency"
    "|payment method|job title|airport|salary|nationality|doctor|bank|region|postcode"
)
_END = r"(?P<value>(?:[^.;!\n\"]|\.(?=\S))+)"
_VAGUE = r"(?!(?:an?|night|home|weekends?|times|day|hand|fear|hope|\d+ ?[ap]m)\b)"
_BY_VERB = {slot: re.compile(rf"\b(?:{verbs}) {_VAGUE}{_END}") for slot, verbs in _VERBS.items()}
_BY_NOUN = re.compile(
    rf"(?P<slot>(?:favou?rite|preferred|default|primary) \w+(?: \w+)?|\b(?:{_NOUNS}))"
    rf"(?: is| was changed to|\"?:) \"?(?:now )?{_END}"
)
_BY_POSITION = {
    "age": re.compile(r"\b(?P<value>\d+) years old"),
    "plan": re.compile(r"\bon (?:the|an?) (?P<value>\w+) plan\b"),
}
_PAST = re.compile(
    r"\b(?:used to|previously|formerly|once|wants? to|plans? to|may|might|would|also)\b"
)
_NEGATION = re.compile(r"\b(?:not|no|never|dislikes?|hates?)\b|n['’]t\b")  # noqa: RUF001
_IDLE = frozenset(stems("now currently new current customer recently doesn don isn longer anymore"))
_FEELINGS = frozenset(stems("likes loves enjoys dislikes hates"))

Claims = dict[tuple[str, ...], frozenset[str]]


def contradiction(one: str, other: str) -> tuple[str, ...] | None:
    """What the two disagree about, if anything."""
    ours, theirs = claims_in(one), claims_in(other)
    for slot in sorted(ours.keys() & theirs.keys()):
        if not (ours[slot] <= theirs[slot] or theirs[slot] <= ours[slot]):
            return slot
    if is_negated(one) != is_negated(other) and _gist(one) and _gist(one) == _gist(other):
        return tuple(sorted(_gist(one)))
    return None


def topics_of(text: str) -> list[object]:
    """Two texts contradict each other only if they share one of these."""
    return [*claims_in(text), _gist(text)]


def are_near_duplicates(one: str, other: str) -> bool:
    """One has the other's words, in their order, and adds few. A number or a negation is a lot."""
    ours, theirs = words_of(one), words_of(other)
    if likeness(ours, theirs) < NEAR_DUPLICATE or not (ours <= theirs or theirs <= ours):
        return False
    in_order = [
        [word for word in stems(text[:MAX_WORDED]) if word in ours & theirs]
        for text in (one, other)
    ]
    is_same_fact = all(word.isalpha() for word in ours ^ theirs) and is_negated(one) == is_negated(
        other
    )
    is_whole = max(len(one), len(other)) <= MAX_WORDED or one == other
    return in_order[0] == in_order[1] and is_same_fact and is_whole


def is_copy(one: str, other: str) -> bool:
    """A document with one line more or less is another version, not a copy."""
    if not are_near_duplicates(one, other):
        return False
    if not (is_document(one) or is_document(other)):
        return True
    ours, theirs = outline(one), outline(other)
    return len(ours) == len(theirs) and all(
        a.text == b.text or are_near_duplicates(a.text, b.text)
        for a, b in zip(ours, theirs, strict=True)
    )


@lru_cache(4096)
def words_of(text: str) -> frozenset[str]:
    return frozenset(stems(text[:MAX_WORDED])) - _IDLE


@lru_cache(4096)
def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(plain(text[:MAX_CHARACTERS])))


@lru_cache(4096)
def claims_in(text: str) -> Claims:
    """By slot, such as a sister's home, the words of its value."""
    found: Claims = {}
    for clause in re.split(r"[;\n,] ?(?=\D)|\. | and | but ", plain(text[:MAX_CHARACTERS])):
        if _PAST.search(clause) or is_negated(clause):
            continue
        matches = [
            (slot, p.search(clause)) for slot, p in (*_BY_VERB.items(), *_BY_POSITION.items())
        ]
        if match := _BY_NOUN.search(clause):
            matches.append((" ".join(stems(match["slot"])), match))
        for slot, match in matches:
            if match and (value := frozenset(stems(match["value"])) - _IDLE):
                whose = frozenset(stems(clause[: match.start()])) - _IDLE - _FEELINGS
                found[(slot, *sorted(whose))] = value
    return found


def _gist(text: str) -> frozenset[str]:
    return words_of(text) - _FEELINGS - {"no", "never"}
