from collections.abc import Iterator

from django.db.models import Q
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from memoryadmin.decisions.batch import Batch, are_different_people
from memoryadmin.findings.detectors.kind import Hit, Kind
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.models import Subject, Trace
from memoryadmin.ledger.words import Op, Outcome, Scope

_BECAME_ALIASES = Exact(
    Coalesce("person__alias_of", "person", 0),
    Coalesce("memory__subject__alias_of", "memory__subject", -1),
)
KIND = Kind(
    "leak",
    "A memory reached someone else",
    {
        "user": "A memory of one person was retrieved in a run for another.",
        "tenant": "A memory of one tenant was retrieved in a run for another.",
        "prompt": "The text of one person's memory was in a prompt for another. This is inferred: "
        "no span shows the retrieval, and nobody else has a memory with these words.",
        "agent": "A memory that one agent keeps to itself was retrieved by another service.",
    },
    "Check how the search is filtered: a prefix or a normalised id is the usual cause. If the "
    "two ids are one person, add an alias. If the memory is meant for all, declare its scope.",
    person="Shown to",
    is_serious=True,
    stands=~Q(_BECAME_ALIASES) | Q(finding__variant="agent"),
)


def find(batch: Batch) -> Iterator[Hit]:
    searches = {(e.trace_id, e.span_id): e for e in batch.events if e.op == Op.SEARCH}
    for read in batch.reads:
        earlier = batch.writes_before(read)
        # A read that names no owner only repeats whose run it was.
        is_owned = read.named_subject or read.outcome == Outcome.INFERRED
        origin = earlier[-1] if earlier else read if is_owned else None
        search = searches.get((read.trace_id, read.span_id))
        # A search may be for someone other than the run's user, as when staff look up a customer.
        reader = search.subject_id if search and search.named_subject else read.user_id
        reader = _with_the_runs_tenant(reader, batch.traces[read.trace_id])
        if origin and (crossed := _crossed(origin, reader, batch.traces[read.trace_id])):
            whose = origin.subject_id or origin.user_id if crossed != "agent" else None
            if read.outcome == Outcome.INFERRED and crossed != "agent":
                crossed = "prompt"
            yield KIND.hit(read, read.store_id, whose, variant=crossed, person=reader)


def _with_the_runs_tenant(reader: int | None, trace: Trace) -> int | None:
    """A governed store's span carries the tenant of the record that was asked for."""
    if not (trace.serves_several and reader and trace.user):
        return reader
    is_same_id = Subject.objects.filter(pk=reader, external_id=trace.user.external_id).exists()
    return trace.user_id if is_same_id else reader


def _crossed(origin: EventRow, reader: int | None, trace: Trace) -> str | None:
    if origin.scope == Scope.AGENT:
        others = Trace.objects.filter(pk=origin.trace_id).exclude(service=trace.service)
        return "agent" if others.exists() else None
    owner = origin.subject_id if origin.scope == Scope.USER else origin.subject_id or origin.user_id
    if origin.scope not in (Scope.USER, Scope.TENANT) or not are_different_people(owner, reader):
        return None
    tenants = set(
        Subject.objects.filter(pk__in=(owner or 0, reader or 0)).values_list("tenant", flat=True)
    )
    if len(tenants - {""}) == 2:
        return "tenant"
    return "user" if origin.scope == Scope.USER else None
