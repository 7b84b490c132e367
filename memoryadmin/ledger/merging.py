"""Finds out when two memories are one, and joins them."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from memoryadmin.database.bulk import chunks, insert_rows, select_rows, update_rows
from memoryadmin.ledger.models import Event, Redirect, Trace


def merge(successors: Mapping[UUID, UUID]) -> None:
    """Hand all of each memory's events, and its URL, to another. The caller refolds both."""
    for model, key in ((Event, "id"), (Redirect, "uid")):
        rows = select_rows(model, [key, "memory_id"], "memory_id", successors)
        update_rows(model, [{key: pk, "memory_id": successors[old]} for pk, old in rows], by=[key])
    redirects = [{"uid": old, "memory_id": new} for old, new in successors.items()]
    insert_rows(Redirect, redirects, replace_on="uid")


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
    for (store_id, subject_id), texts in contents.items():
        for chunk in chunks(texts):
            alike = told.filter(store=store_id, subject=subject_id, content__in=chunk).order_by(
                "-at"
            )
            named = dict(alike.exclude(record_id="").values_list("content", "memory__uid"))
            unnamed = alike.filter(record_id="", memory__record_id="")
            for content, old in set(unnamed.values_list("content", "memory__uid")):
                if (new := named.get(content)) and new != old:
                    merge({old: new})
                    changed |= {old, new}
    return changed
