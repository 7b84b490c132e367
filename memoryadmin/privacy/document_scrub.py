"""Removes one person's parts from all our copies of a document that others wrote in too."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, cast
from uuid import UUID

import orjson
from django.db.models import Model, Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.models import Activity, Occurrence
from memoryadmin.ledger.event_rows import histories
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.models import Derivation, Event, Span, Subject, Trace
from memoryadmin.ledger.redaction import Redaction
from memoryadmin.ledger.tombstones import buried_parts
from memoryadmin.ledger.words import Op
from memoryadmin.outcomes.models import Outcome
from memoryadmin.replays.expiry import forget_answers_about, forget_answers_in
from memoryadmin.review.models import Judgement, Promotion
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.repairs import NO_BASE
from memoryadmin.suites.models import Case, Result


def quoting_traces(project: Project, uid: UUID) -> set[int]:
    """Those with the erased parts in a prompt or a result. It reads every span, so take no lock."""
    quotations, found = _redaction(project, uid, ()).quotations, set[int]()
    for pks in chunks(
        list(project.traces.exclude(kept_since=None).values_list("pk", flat=True)), 200
    ):
        spans = Span.objects.filter(trace__in=pks).values_list("trace", "detail")
        found.update(trace for trace, detail in spans if quotations.quotes_the_document(detail))
    return found


def scrub_document(
    project: Project, uid: UUID, subjects: Sequence[Subject] = (), quoting: Collection[int] = ()
) -> None:
    """The parts that have tombstones go. Call inside `exclusive_lock`, before `scrub`."""
    events, landed = _events(uid), _landed(uid)
    redaction = _redaction(project, uid, [subject.external_id for subject in subjects])
    _scrub_readers(project, uid, quoting, redaction)
    forget_answers_about(uid)

    # A patch would no longer fit the version before it.
    for version in (v for v in landed if v.decisive.patch and v.content is not None):
        events.filter(pk=version.decisive.id).update(content=version.content, patch=None)
    _disown(events, subjects, landed={fact.id for version in landed for fact in version.facts})
    blank = redaction.quotations.value
    _rewrite(events, content=redaction.document, patch=blank, source=redaction.source)
    _rewrite(
        Judgement.objects.filter(write__in=events),
        signals=blank,
        parts=lambda parts: [part for part in _parts(parts, redaction) if part] or None,
    )
    for promotion in Promotion.objects.filter(proposal__in=events):
        _scrub_promotion(promotion, redaction)
    commands = Command.objects.filter(cause__in=events)
    _rewrite(commands, payload=lambda order: _order(order, redaction), error=blank)
    _rewrite(commands.filter(kind=Command.Kind.QUARANTINE), answer=redaction.record)
    listings = project.commands.filter(store__in=events.values("store"), cause=None)
    _rewrite(listings.filter(kind__in=(Command.Kind.LIST, Command.Kind.EXPORT)), answer=blank)
    for keys in chunks(redaction.keys):
        either = Q(memory__uid=uid, part__in=keys), Q(other__uid=uid, other_part__in=keys)
        for about_them in either:
            occurrences = Occurrence.objects.filter(about_them)
            Activity.objects.filter(finding__in=occurrences.values("finding")).update(text="")
            occurrences.delete()
    refold(project.pk, [uid])


def _events(uid: UUID) -> QuerySet[Event]:
    return Event.objects.filter(memory=cast(Any, uid))  # the link is by uid


def _landed(uid: UUID) -> list[Version]:
    return history.landed if (history := histories([uid]).get(uid)) else []


def _redaction(project: Project, uid: UUID, ids: Sequence[str]) -> Redaction:
    texts = {*_events(uid).values_list("content", flat=True).distinct()}
    texts |= {patch["new"] for patch in _events(uid).values_list("patch", flat=True) if patch}
    texts |= {version.content for version in _landed(uid)}
    return Redaction(texts, partial(buried_parts, project, uid), ids)


def _disown(events: QuerySet[Event], subjects: Sequence[Subject], landed: set[int]) -> None:
    """Their versions stay, with no author, so that other people's keep their blame."""
    theirs = events.filter(Q(user__in=subjects) | Q(subject__in=subjects, user=None))
    theirs = theirs.filter(op__in=(Op.PROPOSE, Op.WRITE, Op.APPROVE, Op.NOTE))
    # Their run may only have shown another's live parts. `_scrub_promotion` takes out their own.
    flags = Promotion.objects.filter(proposal__in=events, live=True).exclude(parts=[])
    theirs = theirs.exclude(pk__in=flags.values("proposal"))
    write_ids = theirs.exclude(write_id="").values("write_id")
    writes = events.filter(Q(pk__in=theirs) | Q(write_id__in=write_ids))
    for pks in chunks(list(writes.values_list("pk", flat=True))):
        for model, link in ((Judgement, "write"), (Promotion, "proposal"), (Derivation, "write")):
            model._default_manager.filter(**{f"{link}__in": pks}).delete()
        Event.objects.filter(pk__in=set(pks) - landed).delete()
        nobodys = {"user": None, "subject": None, "named_subject": "", "subject_guess": ""}
        Event.objects.filter(pk__in=pks).update(**nobodys, source=None)
        Command.objects.filter(cause__in=pks).update(subject=None)


def _scrub_readers(
    project: Project, uid: UUID, quoting: Collection[int], redaction: Redaction
) -> None:
    """The runs that had the document, and their threads, whose later prompts repeat it."""
    runs = Trace.objects.filter(pk__in=_events(uid).values("trace"))
    threads = project.traces.filter(thread__in=runs.exclude(thread="").values("thread"))
    traces = {*quoting, *runs.values_list("pk", flat=True), *threads.values_list("pk", flat=True)}
    held = project.traces.filter(user__in=held_in(project.pk).subjects)
    traces.difference_update(held.values_list("pk", flat=True))
    text, blank = redaction.quotations.text, redaction.quotations.value

    def detail(stored: str) -> str:
        rest = blank(whole := orjson.loads(stored))
        return stored if rest == whole else orjson.dumps(rest).decode()

    others = [Event.objects.filter(derivations__memory__uid=uid)]
    for pks in chunks(traces, 50):
        _rewrite(Span.objects.filter(trace__in=pks), detail=detail)
        decisions = Decision.objects.filter(trace__in=pks)
        _rewrite(decisions, arguments=text, result=text, request=text)
        _rewrite(Outcome.objects.filter(Q(trace__in=pks) | Q(said_in__in=pks)), comment=text)
        forget_answers_in(pks)
        cases = Case.objects.filter(trace__in=pks)
        for case in cases:  # a name is the start of a message, and so may have half a part
            if text(case.name) != case.name or blank(case.messages) != case.messages:
                cases.filter(pk=case.pk).update(name=f"Case {case.uid.hex[:8]}")
        _rewrite(cases, messages=blank, remember=blank, forbid=blank)
        results = Result.objects.filter(Q(case__trace__in=pks) | Q(quotes__trace__in=pks))
        _rewrite(results, fact=text, memory=text, reason=text)
        theirs = Event.objects.filter(trace__in=pks)
        _rewrite(theirs.filter(op=Op.SEARCH), content=text)
        asked = Event.objects.filter(write_id__gt="", write_id__in=theirs.values("write_id"))
        others += [theirs, asked]
    for rows in others:
        _rewrite(rows.exclude(source=None), source=redaction.source)


def _scrub_promotion(promotion: Promotion, redaction: Redaction) -> None:
    parts, changes = _parts(promotion.parts, redaction), promotion.changes
    if parts and not any(parts):  # it proposed nothing but the person's parts
        is_waiting = promotion.state == Promotion.State.PENDING
        (promotion.proposal if is_waiting else promotion).delete()
        return
    if "without" in changes:
        numbers = [number for number, part in enumerate(parts, 1) if part]
        changes["without"] = [n for n, old in enumerate(numbers, 1) if old in changes["without"]]
    if "content" in changes:
        changes["content"] = redaction.document(changes["content"])
    promotion.parts = [part for part in parts if part]
    promotion.exact_write = promotion.exact_write and _order(promotion.exact_write, redaction)
    promotion.signals = redaction.quotations.value(promotion.signals)
    promotion.reason = redaction.quotations.text(promotion.reason)
    promotion.save()


def _parts(parts: Iterable[dict[str, Any]], redaction: Redaction) -> list[Any]:
    """Of a judgement or a promotion, with None in the place of each that is erased."""
    return [
        (change := redaction.change(part["change"]))
        and redaction.quotations.value(part) | {"change": change}
        for part in parts
    ]


def _order(order: dict[str, Any], redaction: Redaction) -> dict[str, Any]:
    """A command's payload, or a held write's exact value."""
    texts = order.keys() & {"content", "edit", "corrects"}
    rest = order | {name: redaction.document(order[name]) for name in texts}
    if "changes" in order:
        rest["changes"] = list(filter(None, map(redaction.change, order["changes"])))
    if isinstance(held := order.get("value"), dict) and "value" in held:
        rest["value"] = held | {"value": redaction.record(held["value"])}
        if rest["value"] != held and order.get("base_hash"):
            rest["base_hash"] = NO_BASE
    return rest


def _rewrite(rows: QuerySet[Any], **redact: Callable[[Any], Any]) -> None:
    """Passes each column that is not null through its function."""
    model: type[Model] = rows.model
    for pks in chunks(list(rows.values_list("pk", flat=True)), 200):
        for pk, *values in model._default_manager.filter(pk__in=pks).values_list("pk", *redact):
            old = {name: v for name, v in zip(redact, values, strict=True) if v is not None}
            new = {name: redact[name](value) for name, value in old.items()}
            if new != old:
                model._default_manager.filter(pk=pk).update(**new)
