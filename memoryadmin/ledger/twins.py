"""Makes one store, with one set of memories, of a store that we met in two ways."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import Q, QuerySet

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.audit.models import Entry
from memoryadmin.core.errors import Refused
from memoryadmin.database.bulk import chunks
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.identity import is_generated
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.merges import merge
from memoryadmin.ledger.models import Event, Memory, Store
from memoryadmin.ledger.signals import stores_merged
from memoryadmin.ledger.words import IN_STORE


def merge_stores(twin: Store, into: Store, *, actor: Actor) -> None:
    """A member says that the store which spans show is this other one."""
    actor.require(Permission.OPERATE)
    with write_lock(actor.project_id, in_bulk=True):
        twin.refresh_from_db()
        if twin.merged_into_id == into.pk:
            return
        if into not in possible_twins(twin):
            raise Refused("Only an observed store can be merged, into another of its layer.")
        if obstacle := _obstacle(twin):
            raise Refused(obstacle)
        _absorb(twin, into, actor)


def possible_twins(store: Store) -> QuerySet[Store]:
    """The stores that this one could be merged into."""
    others = store.project.stores.filter(provisional=False, merged_into=None, layer=store.layer)
    is_observed = not (store.declaration or store.merged_into_id or store.twins.exists())
    return others.exclude(pk=store.pk).order_by("name") if is_observed else others.none()


def likely_twin(store: Store) -> Store | None:
    """The store that has records of which this one's spans told."""
    latest = Event.objects.filter(project=store.project_id).order_by("-at").values("pk")[:2000]
    joined = Event.objects.filter(pk__in=latest, store=store).values("memory__store")
    return possible_twins(store).filter(pk__in=joined).first()


def unproven_twins(project: Project) -> set[int]:
    """The stores that were merged on a member's word, which may be mistaken."""
    merges = Entry.objects.filter(project_id=project.pk, action="stores.merged")
    by_members = merges.exclude(actor=Actor.server(project).reference)
    return {int(ids["store"]) for ids in by_members.values_list("ids", flat=True)}


def join_strays(
    project: Project, record_ids: Collection[str], subjects: Collection[int] = ()
) -> dict[UUID, Memory]:
    """Joins memories that spans showed with no address to the records that a store has located.

    Call in a transaction. Returns, for each memory that has gained one, the one as it was.
    """
    memories = Memory.objects.filter(store__in=project.stores.all()).select_related("store")
    alike: dict[object, list[Memory]] = defaultdict(list)
    for ids in chunks(record_ids):
        strays = memories.filter(record_id__in=ids, address="")
        unique = [record_id for record_id in ids if is_generated(record_id)]
        unique_strays = strays.filter(record_id__in=unique).values("record_id")
        for memory in memories.filter(record_id__in=unique_strays):
            alike[memory.record_id].append(memory)
        # Thousands of people may each have a record `profile`.
        common = strays.exclude(record_id__in=unique)
        whose = Q(subject__in=common.values("subject")) | Q(subject=None)
        for memory in memories.filter(whose, record_id__in=common.values("record_id")):
            alike[memory.record_id, memory.subject_id].append(memory)
    for pks in chunks(subjects):
        owners = memories.filter(subject__in=pks, record_id="", address="").values("subject")
        for memory in memories.filter(subject__in=owners, state__in=IN_STORE).exclude(content=""):
            if memory.address or not memory.record_id:
                alike[memory.subject_id, memory.content].append(memory)

    pairs = [pair for namesakes in alike.values() for pair in _pairs(namesakes)]
    merge({stray.uid: home.uid for stray, home in pairs})
    refold(project.pk, {memory.uid for pair in pairs for memory in pair})
    # Whoever gave a store the name of an observed one, and has its records, means that one.
    for twin, into in {(stray.store, home.store) for stray, home in pairs}:
        if _share_a_name(twin, into) and into in possible_twins(twin) and not _obstacle(twin):
            _absorb(twin, into, Actor.server(project))
    return {home.uid: stray for stray, home in pairs}


def _pairs(namesakes: list[Memory]) -> Iterable[tuple[Memory, Memory]]:
    for stray in (memory for memory in namesakes if not memory.address):
        match [home for home in namesakes if home.address and _are_one(stray, home)]:
            case [home]:
                yield stray, home


def _are_one(stray: Memory, home: Memory) -> bool:
    """A generated id tells a record even where its spans named no store."""
    is_same_store = stray.store_id == home.store_id or _share_a_name(stray.store, home.store)
    if is_generated(stray.record_id):
        return is_same_store or stray.store.provisional
    return is_same_store and stray.subject_id == home.subject_id


def _share_a_name(twin: Store, named: Store) -> bool:
    return twin.provisional and not named.provisional and twin.name == named.name


def _obstacle(twin: Store) -> str:
    if twin.holds.exists() or twin.restrictions.exists():
        return "A legal hold or a restriction names this store. End that first."
    if twin.rule_set.exists():
        return "A retention rule names this store. Delete that rule first."
    return ""


def _absorb(twin: Store, into: Store, actor: Actor) -> None:
    Store.objects.filter(pk=twin.pk).update(merged_into=into)
    strays = list(twin.memories.values_list("record_id", "subject"))
    twin.memories.update(store=into)
    people = {subject for record_id, subject in strays if subject and not record_id}
    join_strays(twin.project, {record_id for record_id, _ in strays if record_id}, people)
    stores_merged.send(None, twin=twin, into=into)
    audit.record("stores.merged", actor, store=twin.pk, into=into.pk)
