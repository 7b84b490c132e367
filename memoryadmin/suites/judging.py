"""Compares what an extractor saved with what a case lists. It writes nothing."""

from collections.abc import Iterator, Sequence
from functools import partial
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

from memoryadmin.core.errors import Refused
from memoryadmin.provenance.sentences import likeness
from memoryadmin.suites.grounds import Grounds
from memoryadmin.suites.limits import MAX_STATEMENT, MAX_STATEMENTS
from memoryadmin.suites.matching import Background, states
from memoryadmin.suites.matching.reading import words_of
from memoryadmin.suites.matching.vocabulary import LIGHT
from memoryadmin.suites.models import Case, Result
from memoryadmin.suites.statements import headings_of, statements_of

MAX_JOINED = 4  # statements of one memory that may state a fact together, as a triple's fields do
MAX_BY_MEANING = 5  # memories that the models compare with a fact that no other states

Outcome = Result.Outcome


class Extraction(NamedTuple):
    """What the extractor made of one case."""

    memories: Sequence[str] = ()
    error: str = ""


def judge(extractions: Sequence[tuple[Case, Extraction]]) -> list[Result]:
    split = [[statements_of(memory) for memory in each.memories] for _, each in extractions]
    titles = [[h for m in each.memories for h in headings_of(m)] for _, each in extractions]
    count = sum(map(len, chain(*split, titles)))
    if count > MAX_STATEMENTS:
        raise Refused(
            f"The extractor returned {count:,} sentences, lines and fields. "
            f"The limit for a run is {MAX_STATEMENTS:,}."
        )
    results: list[Result] = []
    saved: list[tuple[Case, str]] = []
    for (case, extraction), memories, headings in zip(extractions, split, titles, strict=True):
        if extraction.error:
            results.append(Result(case=case, outcome=Outcome.ERROR, reason=extraction.error))
        else:
            results += _judge_case(case, memories, headings)
            saved += [(case, text) for text in chain(*memories, headings)]
    _note_quotations(results, saved)
    return results


def _judge_case(case: Case, memories: list[list[str]], headings: list[str]) -> Iterator[Result]:
    grounds = Grounds(case)
    statements = list(dict.fromkeys(each for memory in memories for each in memory))
    facts, texts = [*case.remember, *case.forbid], [*memories, *([each] for each in headings)]
    stating, matched = _match(facts, texts, grounds.background)
    unmatched = [statement for statement in statements if statement not in matched]
    for fact in case.remember:
        if fact in stating:
            yield Result(case=case, outcome=Outcome.KEPT, fact=fact, memory=stating[fact])
        else:
            nearest = _nearest(fact, unmatched, grounds.background)
            yield Result(case=case, outcome=Outcome.LOST, fact=fact, memory=nearest)
    for fact in case.forbid:
        if fact in stating:
            yield Result(case=case, outcome=Outcome.FORBIDDEN, fact=fact, memory=stating[fact])
    for each in statements:
        reason = grounds.objection_to_rest(each) if each in matched else grounds.objection(each)
        if reason or each not in matched:
            outcome = Outcome.INVENTED if reason else Outcome.EXTRA
            yield Result(case=case, outcome=outcome, memory=each, reason=reason)


def _match(
    facts: list[str], memories: list[list[str]], background: Background
) -> tuple[dict[str, str], set[str]]:
    """The text that states each fact, and all the statements that state any."""
    candidates = {each: [each] for memory in memories for each in memory}
    candidates |= {" ".join(m)[:MAX_STATEMENT]: m for m in memories if 1 < len(m) <= MAX_JOINED}
    stating: dict[str, str] = {}
    matched: set[str] = set()
    for text, statements in candidates.items():
        for fact in facts:
            is_needed = len(statements) == 1 or fact not in stating
            if is_needed and states(text, fact, background, by_meaning=False):
                stating.setdefault(fact, text)
                matched.update(statements)
    for fact in facts:
        if fact not in stating:
            likeliest = nlargest(MAX_BY_MEANING, candidates, partial(_likeness, background, fact))
            if found := next((text for text in likeliest if states(text, fact, background)), ""):
                stating[fact] = found
                matched.update(candidates[found])
    return stating, matched


def _nearest(fact: str, statements: Sequence[str], background: Background) -> str:
    """It shows at a glance whether the fact was dropped, changed or only reworded."""
    nearest = max(statements, key=partial(_likeness, background, fact), default="")
    return nearest if _likeness(background, fact, nearest) else ""


def _likeness(background: Background, fact: str, text: str) -> float:
    ours, theirs = ({word.key for word in words_of(each, background)} for each in (fact, text))
    return likeness(frozenset(ours - LIGHT.keys()), frozenset(theirs - LIGHT.keys()))


def _note_quotations(results: list[Result], saved: list[tuple[Case, str]]) -> None:
    """An extractor that keeps state repeats one person's memories in the next person's case."""
    invented = {(r.case.name, r.memory) for r in results if r.outcome == Outcome.INVENTED}
    origins = {text: case for case, text in reversed(saved)}
    borne_out = {text: case for case, text in reversed(saved) if (case.name, text) not in invented}
    for result in results:
        origin = borne_out.get(result.memory) or origins.get(result.memory, result.case)
        if origin is not result.case and result.outcome not in (Outcome.KEPT, Outcome.FORBIDDEN):
            result.quotes = origin
            if result.outcome == Outcome.INVENTED and result.memory in borne_out:
                result.reason = "It belongs to another case. Does the extractor keep state?"
