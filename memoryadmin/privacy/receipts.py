"""What a finished request can show: places, counts and methods, but nothing that was erased."""

from typing import Any

from memoryadmin.commands.models import Command
from memoryadmin.ledger.models import Checkpoint, Event, Store
from memoryadmin.ledger.words import Op, Scope, State
from memoryadmin.privacy.footprint import Footprint


def write_receipt(footprint: Footprint, commands: list[Command]) -> dict[str, Any]:
    """Call just before the scrub, while there is still something to count."""
    reached = {command.store_id for command in commands}
    gone = Store.objects.filter(pk__in=footprint.holdings.keys() - reached)
    return {
        "places": [*map(_place, commands), *map(_gone, gone)],
        "ledger": {
            "memories": footprint.subject.memories.count() if footprint.subject else 0,
            "traces": len(footprint.traces),
            "spans": sum(trace.span_count for trace in footprint.traces.values()),
        },
        "remaining": _remaining(footprint),
    }


def _place(command: Command) -> dict[str, Any]:
    read_back = "partial" if command.partial else "verified"
    return {
        "store": command.store.name,
        "copy": command.copy.name if command.copy else None,
        "result": read_back if command.state == Command.State.DONE else "attested",
        "found": command.found,
        "checked": command.checked,
    }


def _gone(store: Store) -> dict[str, Any]:
    checked = "Every copy of this store was declared gone. It was not read back."
    return {
        "store": store.name,
        "copy": None,
        "result": "attested",
        "found": None,
        "checked": checked,
    }


def _remaining(footprint: Footprint) -> list[str]:
    live = footprint.project.memories.filter(state__in=(State.ACTIVE, State.HELD))
    in_their_runs = Event.objects.filter(user=footprint.subject, op__in=(Op.WRITE, Op.PROPOSE))
    others = live.exclude(subject=footprint.subject).filter(uid__in=in_their_runs.values("memory"))
    ownerless = Checkpoint.objects.filter(trace__project=footprint.project, trace__user=None)
    theirs = {thread for holding in footprint.holdings.values() for thread in holding.threads}
    counts = {
        "Threads in the project whose user is unknown": len(
            set(ownerless.values_list("thread", flat=True).distinct()) - theirs
        ),
        "Memories written in this person's runs that are shared, or about someone else": (
            others.count() if footprint.subject else 0
        ),
        "Memories in the project whose subject is unknown": (
            live.filter(subject=None, scope=Scope.USER).count()
        ),
    }
    return [
        "Keyed hashes of the erased ids, which keep late data from coming back.",
        "Backups of the stores and of this server, which were not checked.",
        *(f"{what}: {count}. They were not touched." for what, count in counts.items() if count),
    ]
