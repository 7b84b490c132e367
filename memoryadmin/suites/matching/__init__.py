"""Whether a memory states a fact: in any wording, but with the same details and the same sense."""

from collections.abc import Iterator, Sequence
from itertools import product

from memoryadmin.findings.quality.pair_process import PairProcess
from memoryadmin.provenance import embeddings
from memoryadmin.suites.matching import vocabulary
from memoryadmin.suites.matching.reading import Background, Word, words_of

__all__ = ["ALTERNATIVES", "Background", "denies", "states"]

ALTERNATIVES = " | "
# Similarities, by the sentence model. It rates "tea" as near to "coffee" as many true synonyms.
SAME_SENTENCE, NEAR_SENTENCE = 0.72, 0.55
SAME_WORD, NEAR_WORD, NEAR_VERB = 0.78, 0.45, 0.3
ENTAILED, CONTRADICTED = 0.9, 0.5  # chances, by the pair model

Pair = tuple[Word, Word]  # of the fact, and of the memory

_pair_model = PairProcess(niceness=0)  # a request waits for its answers


def states(statement: str, fact: str, background: Background, *, by_meaning: bool = True) -> bool:
    """`by_meaning` lets the models vouch for other words, which is slow."""
    wordings = fact.split(ALTERNATIVES)
    return any(_states(statement, each, background, by_meaning) for each in wordings)


def denies(statement: str, fact: str, background: Background) -> bool:
    """Whether it has the fact's words, with the opposite sense."""
    theirs = words_of(statement, background)
    for wording in fact.split(ALTERNATIVES):
        ours = words_of(wording, background)
        pairs = _pairs(ours, theirs) if len(ours) == len(theirs) else []
        if pairs and len(pairs) == len(ours) and not _agree_in_negation(ours, pairs):
            return True
    return False


def _states(statement: str, fact: str, background: Background, by_meaning: bool) -> bool:
    if statement.strip().casefold() == fact.strip().casefold():
        return True
    worded, theirs = words_of(fact, background), words_of(statement, background)
    if len({word.key for word in (*worded, *theirs) if word.is_user}) > 1:
        return False
    ours = [word for word in worded if not word.is_user]
    pairs = _pairs(ours, _usable(theirs, ours))
    found = {word for word, _ in pairs}
    spare = [word for word in theirs if not word.is_user and not any(map(word.is_like, ours))]
    missing = [w for w in ours if w not in found and not _goes_unsaid(w, pairs, spare)]
    if any(word.is_detail or word.key in vocabulary.RELATIONS for word in missing):
        return False
    if missing:
        if not (
            by_meaning and (reworded := _reworded(missing, spare, statement, fact, background))
        ):
            return False
        pairs += reworded
    if len(ours) == 1 and any(its.opens and its.key in vocabulary.ATTITUDES for its in spare):
        return False  # “Needs a lawyer” is not “is a lawyer”
    keys = {word.key for word in ours}
    return (
        bool(pairs)
        and _agree_in_negation(ours, pairs)
        and _agree_in_time(pairs, keys | {word.key for word in theirs})
        and all(its.owner in ("", *keys) for _, its in pairs)
        and not any({a.direction, b.direction} == {"from", "to"} for a, b in pairs)
    )


def _pairs(ours: Sequence[Word], theirs: Sequence[Word]) -> list[Pair]:
    """A word that the memory has twice is taken from the clause that has most of the fact."""
    weight = dict.fromkeys((word.clause for word in theirs), 0)
    for word in theirs:
        weight[word.clause] += any(map(word.is_like, ours))
    return [
        (word, max(like, key=lambda its: weight[its.clause]))
        for word in ours
        if (like := [its for its in theirs if its.is_like(word)])
    ]


def _usable(theirs: Sequence[Word], ours: Sequence[Word]) -> list[Word]:
    """“Lives in Faro and works in Porto” has no “lives” for a fact about Porto."""
    barred: set[int] = set()
    for kind in {word.kind for word in ours if word.is_detail}:
        details = [word for word in theirs if word.kind == kind and not word.is_user]
        right = {word.clause for word in theirs if any(map(word.is_like, _of(kind, ours)))}
        barred |= {word.clause for word in details} - right
    wanted = [word for word in ours if word.is_detail]
    barred -= {word.clause for word in theirs if any(map(word.is_like, wanted))}
    return [word for word in theirs if word.clause not in barred]


def _of(kind: str, words: Sequence[Word]) -> Iterator[Word]:
    return (word for word in words if word.kind == kind)


def _goes_unsaid(word: Word, pairs: Sequence[Pair], spare: Sequence[Word]) -> bool:
    """“Is a nurse” says “works as a nurse”, but “is afraid of dogs” does not say “has a dog”."""
    if word.key == "1":
        return not any(_of("number", spare))
    if word.key not in vocabulary.LIGHT:
        return False
    if not word.opens or (word.key == "have" and any(its.is_owned for _, its in pairs)):
        return True
    clauses = {its.clause for _, its in pairs}
    verbs = {its.key for its in spare if its.opens and its.clause in clauses}
    return verbs <= vocabulary.LIGHT[word.key]


def _reworded(
    missing: Sequence[Word], spare: Sequence[Word], statement: str, fact: str, known: Background
) -> list[Pair] | None:
    """What stands for each missing word. None if one has nothing, or there is no model."""
    spare = [word for word in spare if not word.is_detail]
    if not spare or any(vocabulary.differ(a.key, b.key) for a, b in product(missing, spare)):
        return None
    if (similarity := embeddings.similarity(statement, fact)) < NEAR_SENTENCE:
        return None
    pairs, is_near = [], True
    for word in missing:
        nearness = {its: embeddings.similarity(word.text, its.text) for its in spare}
        its = max(nearness, key=nearness.__getitem__)
        pairs.append((word, its))
        is_near &= nearness[its] >= _near_enough(word, its, similarity, known)
    chances = _pair_model.chances(statement, fact)
    is_same = chances.entails >= ENTAILED or (is_near and chances.contradicts < CONTRADICTED)
    return pairs if is_same else None


def _near_enough(word: Word, its: Word, similarity: float, known: Background) -> float:
    is_verb = word.opens and (word.is_negated or word.text.endswith(("s", "ed", "ing")))
    if is_verb and similarity >= SAME_SENTENCE:
        return NEAR_VERB  # verbs are reworded far more often than the things that they are about
    # The suite's author may have reworded it, while the extractor kept to what was said.
    return NEAR_WORD if its.key in known.keys and word.key not in known.keys else SAME_WORD


def _agree_in_negation(ours: Sequence[Word], pairs: Sequence[Pair]) -> bool:
    """“Takes no sugar in tea” agrees with “takes tea without sugar”."""
    flips = {word.is_negated for word, its in pairs if word.is_negated != its.is_negated}
    is_negated = any(word.is_negated for word in ours)
    return len(flips) < 2 and is_negated == any(its.is_negated for _, its in pairs)


def _agree_in_time(pairs: Sequence[Pair], keys: set[str]) -> bool:
    """“Wants to fly” may say “prefers flying”, but “wants to live in Porto” is not “lives”."""
    ours, theirs = ({pair[side].time for pair in pairs} - {""} for side in (0, 1))
    return ours == theirs or ("like" in keys and ours | theirs == {"planned"})
