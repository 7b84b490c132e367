"""What a finished request can show: places, counts and methods, but nothing of the person's."""

import re
from collections.abc import Iterable, Mapping, Set
from typing import Any
from uuid import UUID

from django.utils import timezone

from memoryadmin.audit import log as audit
from memoryadmin.database.purge import how_purged
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Store
from memoryadmin.ledger.words import IN_STORE, Scope
from memoryadmin.privacy import store_steps
from memoryadmin.privacy.footprint import Footprint
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.referrals import erased_whole
from memoryadmin.privacy.remainders import Remainder, ownerless_line
from memoryadmin.privacy.signatures import Receipt, sign
from memoryadmin.privacy.unnamed_traces import is_searchable
from memoryadmin.stores.commands.actions import SILENT
from memoryadmin.stores.commands.liveness import doubtful_copies
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin_sdk.ids import is_email

Kind = Command.Kind

_RESULTS: dict[str, str] = {
    Kind.ERASE: "verified",
    Kind.WRITE: "verified",
    Kind.EXPORT: "listed",
    Kind.RESTRICT: "restricted",
}


_SUMMARIES = {
    "erased": "The person's data was erased from the places below.",
    "partial": "Some of the person's data may remain. The places marked partial, and the list at "
    "the end, say where and why. The rest was erased from the places below.",
    "nothing_found": "Nothing was found under this id in the places below, so nothing was erased. "
    "If the person is known by another id, open a request for that one.",
}
_UNSURE = " The places marked partial could not be fully searched, and may still hold their data."


def signed(request: PrivacyRequest, body: Receipt) -> Receipt:
    number, hash_ = audit.head(request.project_id)
    heading = {
        "request": str(request.uid),
        "type": request.type,
        "project": request.project.name,
        "law": request.law,
        "received_on": request.received_on.isoformat(),
        "issued_at": timezone.now().isoformat(timespec="seconds"),
        "audit": {"entry": number, "hash": hash_},
    }
    return sign(heading | body, request.project)


def of_deletion(
    request: PrivacyRequest, footprints: list[Footprint], parts: Mapping[UUID, Set[str]]
) -> Receipt:
    """Call just before the scrub, while there is still something to count.

    `parts` has the keys of the parts that documents lose.
    """
    traces = {pk: trace for each in footprints for pk, trace in each.traces.items()}
    people = [each.person for each in footprints]
    gone = "attested", "Every copy of this store was declared gone. It was not read back."
    places = _places(request, footprints, [Kind.ERASE, Kind.WRITE], gone)
    ledger = {
        "memories": len({uid for each in footprints for uid in _counted(each)}),
        "others_memories": erased_whole(request).count(),
        "shared_documents": len(parts),
        "parts": sum(map(len, parts.values())),
        "traces": len(traces),
        "traces_without_a_user": sum(trace.user_id is None for trace in traces.values()),
        "spans": sum(trace.span_count for trace in traces.values()),
    }
    kept_memories = request.referrals.filter(erase=False).count()
    kept_traces = request.trace_referrals.filter(erase=False).count()
    undeleted = erased_whole(request).filter(memory__evidence__in=("accepted", "overtaken"))
    is_partial = any(place["result"] == "partial" for place in places)
    if kept_memories or kept_traces or undeleted.exists():
        outcome = "partial"
    elif any(ledger.values()) or _is_anything_found(footprints, places):
        outcome = "partial" if is_partial else "erased"
    else:
        outcome = "nothing_found"
    is_unsure = outcome == "nothing_found" and is_partial
    unknown = _without_a_subject(footprints)
    is_too_short = not all(is_searchable(person.external_id) for person in people)
    shared = Memory.objects.filter(subject=None, store__in=request.project.stores.all())
    has_shared = shared.filter(state__in=IN_STORE).exclude(scope=Scope.USER).exists()
    is_named = _names_a_copy(request, people)
    is_any_held = bool(parts) and request.project.holds.exclude(subject=None).exists()
    remaining = {
        Remainder.HASHES.line(): True,
        Remainder.BACKUPS.line(): True,
        Remainder.OTHERS_MESSAGES.line(): True,
        ownerless_line(unknown["memories"], unknown["threads"]): any(unknown.values()),
        Remainder.UNNAMED_WRITES.line(): has_shared,
        Remainder.SHORT_ID.line(): is_too_short,
        Remainder.STORE_NAME.line(): is_named,
        Remainder.KEPT_MEMORIES.line(kept_memories): kept_memories,
        Remainder.KEPT_TRACES.line(kept_traces): kept_traces,
        Remainder.OTHERS_PARTS.line(): parts,
        Remainder.OLD_VERSIONS.line(): parts,
        Remainder.HELD_TRACES.line(): is_any_held,
        **_left_of_others_memories(request, traces.keys()),
    }
    return {
        "outcome": outcome,
        "summary": _SUMMARIES[outcome] + _UNSURE * is_unsure,
        "places": places,
        "ledger": ledger | {"checked": how_purged()},
        "without_a_subject": unknown,
        "remaining": [line for line, applies in remaining.items() if applies],
    }


def of_restriction(request: PrivacyRequest, footprints: list[Footprint]) -> Receipt:
    summary = "The person's data is kept, and its use is restricted."
    if request.type == PrivacyRequest.Type.DELETION:
        summary = (
            "A legal hold keeps some of the person's data from being erased. It is restricted "
            "until the hold ends, and is then erased."
        )
    unenforced = "not enforced", "memoryadmin cannot stop agents from reading this store."
    places = _places(request, footprints, [Kind.ERASE, Kind.RESTRICT], unenforced)
    return {"summary": summary, "places": places, "remaining": [Remainder.OUR_COPY.line()]}


def of_access(request: PrivacyRequest, footprints: list[Footprint]) -> Receipt:
    unreached = "partial", "This store could not be asked. Only what its spans showed is listed."
    # A copy answers in pages, and is listed only if each of them was.
    places: dict[tuple[str, int | None], dict[str, Any]] = {}
    for row in _places(request, footprints, [Kind.EXPORT], unreached):
        place = places.setdefault((row["store"], row["copy"]), row)
        if place is not row:
            place["found"] = (place["found"] or 0) + (row["found"] or 0)
        if row["result"] == "partial":
            place |= {"result": "partial", "checked": row["checked"]}
        elif row["result"] != "listed":
            place.update(result="partial", checked="It was gone before it had listed everything.")
    return {
        "summary": "A copy of the person's data is ready.",
        "places": list(places.values()),
        "remaining": [],
    }


def of_duplicate() -> Receipt:
    summary = "The person was erased under another request, whose receipt lists the places."
    return {"summary": summary, "places": [], "remaining": []}


def of_restored() -> Receipt:
    summary = (
        "The person's data was erased. This server was later restored from an older backup, and "
        "erased it from that too. The first receipt lists the places, and is still valid."
    )
    return {"summary": summary, "places": [], "remaining": []}


def without_ids(name: str, people: Iterable[Person]) -> str:
    """An application may name a store after its user."""
    for person in people:
        whole = rf"(?<![^\W_]){re.escape(person.external_id)}(?![^\W_])"
        name = re.sub(whole, "[id]", name, flags=re.IGNORECASE * is_email(person.external_id))
    return name


def _places(
    request: PrivacyRequest,
    footprints: list[Footprint],
    kinds: list[Kind],
    otherwise: tuple[str, str],
) -> list[dict[str, Any]]:
    commands = list(store_steps.commands_of(request).filter(kind__in=kinds))
    known = {pk for footprint in footprints for pk in footprint.holdings}
    silent = doubtful_copies(request.project).exclude(pk__in={c.copy_id or 0 for c in commands})
    silent = silent.select_related("store") if request.type == "deletion" else silent.none()
    listed = {command.store_id for command in commands} | {copy.store_id for copy in silent}
    others = Store.objects.filter(pk__in=known - listed)
    people = [footprint.person for footprint in footprints]
    # Each of the person's ids has a command of its own. Those that ended alike make one row.
    found: dict[tuple[Store, int | None, str, str], int | None] = {}
    keeping = set(request.referrals.filter(erase=False).values_list("memory__store", flat=True))
    editing = {command.store_id for command in commands if command.kind == Kind.WRITE}
    for c in commands:
        result, how = _result(c), without_ids(c.checked, people)
        if c.kind == Kind.WRITE and c.found == 0:
            how = f"This copy did not have a shared document that the person wrote in. {how}"
        elif c.kind == Kind.WRITE:
            how = f"Only the person's parts were taken out of a shared document. {how}"
        elif c.store_id in keeping and c.state == Command.State.DONE:
            result = "partial"
            how = f"A member kept a shared record here. Apart from that record: {how}"
        elif c.store_id in editing and c.state == Command.State.DONE:
            how = f"Apart from the shared documents: {how}"
        place = c.store, c.copy_id, result, how
        found[place] = c.found if place not in found else (found[place] or 0) + (c.found or 0)
    rows = [(store, copy, n, result, how) for (store, copy, result, how), n in found.items()]
    rows += [(copy.store, copy.pk, None, "partial", SILENT) for copy in silent]
    rows += [(store, None, None, *otherwise) for store in others.order_by("name")]
    return [
        {
            "store": without_ids(store.name, people),
            "layer": store.layer,
            **dict(zip(("copy", "found", "result", "checked"), rest, strict=True)),
        }
        for store, *rest in rows
    ]


def _counted(footprint: Footprint) -> set[UUID]:
    theirs = footprint.subject.memories.values_list("uid", flat=True) if footprint.subject else ()
    return footprint.memories.intersection(theirs)


def _is_anything_found(footprints: list[Footprint], places: list[dict[str, Any]]) -> bool:
    in_ledger = (f.holdings or (f.subject and f.subject.facts.exists()) for f in footprints)
    return any(place["found"] for place in places) or any(in_ledger)


def _names_a_copy(request: PrivacyRequest, people: list[Person]) -> bool:
    copies = StoreReplica.objects.filter(store__project=request.project_id)
    names = " ".join(f"{store} {copy}" for store, copy in copies.values_list("store__name", "name"))
    return without_ids(names, people) != names


def _left_of_others_memories(request: PrivacyRequest, erased_traces: Set[int]) -> dict[str, int]:
    going = erased_whole(request)
    unread = going.filter(memory__evidence__in=("attested", "accepted", "overtaken")).count()
    shown = Event.objects.filter(memory__in=going.values("memory")).exclude(trace=None)
    showing = len(set(shown.values_list("trace", flat=True)) - erased_traces)
    return {
        Remainder.UNCHECKED.line(unread): unread,
        Remainder.OTHERS_TRACES.line(showing): showing,
    }


def _result(command: Command) -> str:
    if command.state != Command.State.DONE:
        return "ended" if command.copy and command.copy.ephemeral else "attested"
    return "partial" if command.partial else _RESULTS[command.kind]


def _without_a_subject(footprints: list[Footprint]) -> dict[str, int]:
    project = footprints[0].project
    memories = Memory.objects.filter(state__in=IN_STORE, subject=None, scope=Scope.USER)
    ownerless = Checkpoint.objects.filter(store__project=project, trace__user=None, expired_at=None)
    theirs = {
        t for each in footprints for holding in each.holdings.values() for t in holding.threads
    }
    threads = set(ownerless.values_list("thread", flat=True).distinct()) - theirs
    return {
        "memories": memories.filter(store__in=project.stores.all()).count(),
        "threads": len(threads),
    }
