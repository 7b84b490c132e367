"""Takes one side of a finding out of use in one step. A quarantine can be undone."""

from uuid import UUID

from django.db.models import Q

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.models import Finding
from memoryadmin.findings.triage import resolve_if_over
from memoryadmin.repairs.actions import order_repair, plan_repair
from memoryadmin.repairs.models import Repair
from memoryadmin_sdk.content import hash_of


def retire(
    finding: Finding, memory: UUID, part: str = "", shown: str = "", *, actor: Actor
) -> Repair:
    """`shown` is the hash of the text that the member was looking at."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        naming = Q(memory=memory, part=part) | Q(other=memory, other_part=part)
        if not finding.occurrences.filter(naming).exists():
            raise Refused("This finding is not about that memory.")
        if not finding.occurrences.filter(naming, KINDS[finding.type].standing).exists():
            raise Refused("Nothing was retired: one of these memories was changed or removed.")
        found = actor.project.memories.get(uid=memory)
        if not part and shown not in ("", hash_of(found.content)):
            raise Refused(
                "Nothing was retired: the memory's text changed. Read the new text first."
            )
        plans = plan_repair(Repair.Action.QUARANTINE, [found], part=part, actor=actor)
        repair = order_repair(Repair.Action.QUARANTINE, plans, actor=actor)
        resolve_if_over(finding, actor=actor)
    return repair
