"""Finds a person in the traces that name no user, such as a background extractor's."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

import re2
from django.db.models import QuerySet
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.aliases import ids_of, subjects_of
from memoryadmin.ledger.mentions import is_distinctive, mention_of, plain_text
from memoryadmin.ledger.models import Event, Memory, Span, Subject, Trace
from memoryadmin.ledger.spellings import match_key
from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.outcomes.models import Outcome
from memoryadmin.privacy.models import PrivacyRequest, TraceReferral
from memoryadmin.provenance.runs import steps_in

Why = TraceReferral.Why

MIN_QUOTE, MAX_QUOTE = 30, 40  # in bytes, and in characters
QUOTES = 100  # of the newest memories, and as many of the newest messages
TERMS_A_PASS = 2000
COMMIT_MARGIN = timedelta(seconds=30)  # a trace is dated before its batch is committed


class SearchTerm(NamedTuple):
    text: str  # in lower case
    why: Why
    pattern: re.Pattern[str] | None = None  # if the text may not stand just anywhere


class Sighting(NamedTuple):
    trace: int
    why: Why


def search_for(project: Project, requests: Sequence[PrivacyRequest]) -> dict[int, list[Sighting]]:
    """By request. Only the traces since the last search are read, and no lock is taken."""
    if not requests or not project.traces.filter(user=None).exists():
        return {request.pk: [] for request in requests}
    found: dict[int, dict[int, Why]] = {request.pk: {} for request in requests}
    searched = [request.searched_at for request in requests]
    since = min(filter(None, searched)) if all(searched) else None
    terms = [(request.pk, term) for request in requests for term in _search_terms(request)]
    for some in chunks(terms, TERMS_A_PASS):
        any_term = re2.compile("|".join(sorted({re2.escape(term.text) for _, term in some})))
        for trace, text in unnamed_texts(project, since):
            for pk, term in some if any_term.search(text := text.lower()) else ():
                is_there = term.text in text and (not term.pattern or term.pattern.search(text))
                if is_there and found[pk].get(trace) != Why.ID:
                    found[pk][trace] = term.why
    return {pk: [Sighting(*pair) for pair in traces.items()] for pk, traces in found.items()}


def unnamed_texts(project: Project, since: datetime | None) -> Iterator[tuple[int, str]]:
    """With its trace: each span, each comment, and each passage that has outlasted its span."""
    for traces in chunks(_unnamed_traces(project, since).values_list("pk", flat=True), 200):
        rows = Span.objects.filter(trace__in=traces).values_list("trace", "name", "detail")
        yield from ((trace, f"{name}\n{plain_text(detail)}") for trace, name, detail in rows)
    unnamed = {"project": project, "trace__isnull": False, "trace__user": None}
    comments = Outcome.objects.filter(**unnamed, said_in=None).exclude(comment="")
    comments = comments.filter(at__gte=since) if since else comments
    yield from comments.values_list("trace", "comment").iterator()
    if not since:
        sourced = Event.objects.filter(**unnamed, trace__kept_since=None).exclude(source=None)
        for trace, source in sourced.values_list("trace", "source").iterator():
            yield trace, plain_text(json.dumps(source, ensure_ascii=False))


def is_searchable(external_id: str) -> bool:
    """An id such as “42” is in any number of texts by chance."""
    return len(external_id) >= (6 if external_id.isdigit() else 3)


def _unnamed_traces(project: Project, since: datetime | None) -> QuerySet[Trace]:
    traces = project.traces.filter(user=None, kept_since__lte=timezone.now())
    return traces.filter(kept_since__gte=since) if since else traces


def _search_terms(request: PrivacyRequest) -> set[SearchTerm]:
    assert request.person
    project, person = request.project, request.person
    subjects = subjects_of(project, person)
    ids = {each.canonical.external_id for each in ids_of(project, person)}
    terms = {_id_term(project, each, subjects) for each in ids if is_searchable(each)}
    memories = Memory.objects.filter(subject__in=subjects).order_by("-first_seen_at")
    texts = [*memories.values_list("content", flat=True)[:QUOTES], *_messages(subjects)]
    return terms | {SearchTerm(passage, Why.QUOTE) for passage in map(_passage, texts) if passage}


def _id_term(project: Project, external_id: str, theirs: list[Subject]) -> SearchTerm:
    text = external_id.lower()
    if text.isalpha() and len(text) < 8:  # as a word, it may mean anything
        return SearchTerm(text, Why.NAME, re.compile(rf"""["']{re.escape(text)}["']"""))
    namesakes = project.subjects.filter(match_key=match_key(external_id), external_id__iexact=text)
    is_theirs_alone = not namesakes.exclude(pk__in=[row.pk for row in theirs]).exists()
    why = Why.ID if is_theirs_alone and is_distinctive(external_id) else Why.NAME
    return SearchTerm(text, why, mention_of(text))


def _messages(subjects: list[Subject]) -> list[str]:
    spans = Span.objects.filter(trace__user__in=subjects, trace__serves_several=False)
    newest = spans.exclude(role__in=(Role.MEMORY, Role.CHECKPOINT)).order_by("-pk")[:QUOTES]
    said = (message for step in reversed(steps_in(newest)) for message in step.inputs)
    texts = dict.fromkeys(m.text for m in said if m.type == SourceType.USER_MESSAGE)
    return list(islice(texts, QUOTES))


def _passage(text: str) -> str:
    """From the longest stretch that reads the same however it was escaped."""
    longest = max(re.split("[\"'\\\\\n\r\t\U00010000-\U0010ffff]", text), key=len).strip()
    return longest[:MAX_QUOTE].lower() if len(longest.encode()) >= MIN_QUOTE else ""
