"""Measures how much of a claim each side of a conversation said."""

import math
import re
from collections.abc import Set
from functools import cached_property

from memoryadmin.provenance.embeddings import Model
from memoryadmin.provenance.sentences import sentences, stems
from memoryadmin.provenance.support.claims import Claim, names_in, numbers_in
from memoryadmin.provenance.support.tables import Lexicon
from memoryadmin.provenance.support.turns import MAX_SPLIT, Conversation, Turn

MAX_READ = 3  # turns of each side that are read sentence by sentence
MAX_EMBEDDED = 2  # passages of the user's side
PASSAGE = 170  # characters, about what the sentence model reads
RELATED = 0.6  # what a word counts for, if only one of a similar meaning was said
MAX_EVIDENCE = 8


def swaps_a_detail(measures: dict[str, float]) -> bool:
    """The sentence model would find “Lives in Lisbon” much like “I live in Porto”."""
    return bool(measures["another name"] or measures["another number"])


class Comparison:
    def __init__(self, claim: Claim, conversation: Conversation, lexicon: Lexicon) -> None:
        self._claim, self._conversation = claim, conversation
        self._said = _heard_in(conversation.witnesses, claim.stems)
        wanted = dict.fromkeys(claim.stems)
        # “Ann keeps bees”: the conversation need not name the person whom it is with.
        first, opening = claim.stems[0], claim.text.partition(" ")[0]
        is_name = opening.istitle() and first in stems(opening) and first not in lexicon.evidence
        if is_name and len(wanted) > 1 and first not in self._said:
            del wanted[first]
        self._evidence = {stem: lexicon.evidence_of(stem) for stem in wanted}
        self._weights = {stem: hit for stem, (hit, _) in self._evidence.items()}
        self._total = sum(self._weights.values())
        self._related = {stem: lexicon.related.get(stem, "").split() for stem in wanted}

    def share(self, words: Set[str]) -> float:
        """Of the claim's words, weighted."""
        return sum(weight for s, weight in self._weights.items() if s in words) / self._total

    def added_by(self, words: Set[str]) -> float:
        """The share that these words have, and the user's side did not say first-hand."""
        return self.share(set(words).difference(*map(_first_hand, self._witnesses)))

    def has_nothing_in_common(self) -> bool:
        """A regression is lenient with so short a claim as “Likes tea”, which lacks few words."""
        return not self._conversation.is_long and not any(
            self._loose_share(turn.words.all | turn.confirmed | turn.asked)
            for turn in self._witnesses
        )

    def by_words(self) -> dict[str, float]:
        witnesses, models, said = self._witnesses, self._models, self._said
        modelled = {
            s for t in self._conversation.answered for s in self._weights if s in t.words.all
        }
        evidence = sum(hit if s in said else -miss for s, (hit, miss) in self._evidence.items())
        best = max(self.share(turn.words.all | turn.confirmed) for turn in witnesses)
        own = max(self._loose_share(_first_hand(turn)) for turn in witnesses)
        models_own = max((self._loose_share(turn.own) for turn in models), default=0)
        size = sum(len(turn.words.all) for turn in self._conversation.witnesses)
        return {
            "evidence": max(-MAX_EVIDENCE, min(MAX_EVIDENCE, evidence)),
            "said": self.share(said),
            "best turn": best,
            "own words": own,
            "weight of own words": math.sqrt(own * self._total),
            "best exchange": max(self._loose_share(t.words.all | t.asked) for t in witnesses),
            "own words in all": self._loose_share(set().union(*map(_first_hand, witnesses))),
            "phrases": self._phrases_in(witnesses),
            "only the model": self.share(modelled - said),
            "model's own words": models_own,
            "model's lead": max(0, models_own - own),
            "model's phrases": self._phrases_in(models),
            **self._details(),
            "length": math.log(1 + self._total),
            "is long": self._conversation.is_long,
            "conversation's length": math.log(10 + min(size, 300)),
        }

    def by_meaning(self, model: Model) -> dict[str, float]:
        claim = model.embed(self._nameless(self._claim.text))

        def closest(turns: list[Turn]) -> float:
            passages = (self._nameless(self._passage_of(turn)) for turn in turns)
            return max((float(claim @ model.embed(text)) for text in passages), default=0)

        said = closest(self._witnesses[:MAX_EMBEDDED])
        modelled = closest([turn for turn in self._models[:1] if self._loose_share(turn.own)])
        return {
            "meaning": said,
            "meaning in a short conversation": 0 if self._conversation.is_long else said,
            "model's lead in meaning": max(0, modelled - said),
        }

    @cached_property
    def _witnesses(self) -> list[Turn]:
        """The likeliest first. Of those that share no word, the longest has most to reword."""

        def promise(turn: Turn) -> tuple[float, int]:
            asked = (
                self.share(turn.answers.words.all - turn.answers.words.stated)
                if turn.answers
                else 0
            )
            return self._loose_share(turn.words.all | turn.confirmed) + asked / 2, len(turn.text)

        return sorted(self._conversation.witnesses, key=promise, reverse=True)[:MAX_READ]

    @cached_property
    def _models(self) -> list[Turn]:
        turns = self._conversation.answered
        return sorted(turns, key=lambda turn: -self._loose_share(turn.words.stated))[:MAX_READ]

    def _loose_share(self, words: Set[str]) -> float:
        found = sum(
            weight
            if stem in words
            else RELATED * weight * (not words.isdisjoint(self._related[stem]))
            for stem, weight in self._weights.items()
        )
        return found / self._total

    def _phrases_in(self, turns: list[Turn]) -> float:
        """Two words in a row count as the less telling of them."""
        shared = (self._claim.phrases & turn.words.phrases for turn in turns)
        weights = (
            sum(min(self._weights.get(s, 0) for s in pair) for pair in each) for each in shared
        )
        return math.log(1 + max(weights, default=0))

    def _details(self) -> dict[str, float]:
        """Rewording keeps names and numbers. One in place of another is a mistake."""
        claim, best = self._claim, self._witnesses[0].text[:MAX_SPLIT]
        unsaid = claim.names - self._said
        names = {s for s in unsaid if not any(s[:3] in t.words.all for t in self._witnesses)}  # Oct
        numbers = {n for s, each in claim.numbers.items() if s not in self._said for n in each}
        for turn in self._witnesses if numbers else ():
            numbers -= numbers_in(turn.text[:MAX_SPLIT])
        speakers = self._conversation.speakers.values()
        left_out = names_in(best).difference(claim.stems, *speakers) if names else ()
        return {
            "unsaid names": min(2, len(names)),
            "unsaid numbers": min(2, len(numbers)),
            "another name": bool(left_out),
            "another number": bool(numbers and numbers_in(best) - numbers_in(claim.text)),
        }

    def _passage_of(self, turn: Turn) -> str:
        """Its best sentence, with as many neighbours as the sentence model reads."""
        if len(turn.text) <= PASSAGE:
            return turn.text
        each = list(sentences(turn.text[:MAX_SPLIT])) or [turn.text]
        best = max(range(len(each)), key=lambda at: self._loose_share(set(stems(each[at]))))
        passage = " ".join(each[best : best + 2])
        return (
            passage if len(passage) > PASSAGE / 2 else " ".join(each[max(0, best - 1) : best + 2])
        )

    def _nameless(self, text: str) -> str:
        """A name that two texts share would outweigh their meaning."""
        names = "|".join(map(re.escape, self._conversation.speakers))
        return re.sub(rf"\b(?:{names})\b(?:'s)?", "", text).strip() if names else text


def _heard_in(witnesses: list[Turn], wanted: list[str]) -> set[str]:
    return {s for turn in witnesses for s in wanted if s in turn.words.all or s in turn.confirmed}


def _first_hand(turn: Turn) -> set[str]:
    """Without the words of “Wow, a marathon!”, where the model had just spoken of its own."""
    return (turn.own - turn.answers.own if turn.answers else turn.own) | turn.confirmed
