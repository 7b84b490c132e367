"""Finds out when two memories are one, and joins them."""

from collections import defaultdict
from uuid import UUID

from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.models import Event, Redirect, Trace


def merge(old: UUID, new: UUID) -> None:
    """Hand all of a memory's events, and its URL, to another. The caller refolds both."""
    Event.objects.filter(memory__uid=old).update(memory=new)
    Redirect.objects.filter(memory__uid=old).update(memory=new)
    Redirect.objects.update_or_create(uid=old, defaults={"memory_id": new})


def merge_unnamed(traces: list[Trace]) -> set[UUID]:
    """Join what was seen without an id to the record with the same store, subject and text.

    Many tools answer a write with only "Saved", and show the id in a later search.
    """
    told = Event.objects.exclude(memory=None).exclude(content=None)
    contents: dict[tuple[int, int | None], set[str | None]] = defaultdict(set)
    in_traces = told.filter(trace__in=traces, store__lacks_ids=True)
    for store, subject, content in in_traces.values_list("store", "subject", "content"):
        contents[store, subject].add(content)

    changed = set()
    for (store, subject), texts in contents.items():
        for chunk in chunks(texts):
            alike = told.filter(store=store, subject=subject, content__in=chunk).order_by("-at")
            named = dict(alike.exclude(record_id="").values_list("content", "memory__uid"))
            unnamed = alike.filter(record_id="", memory__record_id="")
            for content, old in set(unnamed.values_list("content", "memory__uid")):
                if (new := named.get(content)) and new != old:
                    merge(old, new)
                    changed |= {old, new}
    return changed
