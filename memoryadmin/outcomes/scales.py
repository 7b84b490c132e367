"""The scales that an administrator sets for scores which come without one."""

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.outcomes.meaning import Ends

MAX_SCALES, MAX_SCORE = 200, 10**9


def scales_of(project: Project) -> dict[str, Ends]:
    rows = project.scales.order_by("name").values_list("name", "worst", "best")
    return {name: Ends(worst, best) for name, worst, best in rows}


def check_scale(scale: Ends) -> None:
    if not all(abs(end) <= MAX_SCORE for end in scale):
        raise Refused(f"A scale's ends must be numbers from -{MAX_SCORE:,} to {MAX_SCORE:,}.")
    if scale.worst == scale.best:
        raise Refused("The worst score and the best score must differ.")


def set_scale(*, name: str, scale: Ends | None, actor: Actor) -> None:
    """None removes it. Either way it applies to the scores that we have already."""
    actor.require(Permission.ADMINISTER)
    scales = actor.project.scales
    with write_lock(actor.project_id):
        if scale is None:
            if row := scales.filter(name=name).first():
                audit.record("scale.removed", actor, scale=row.pk)
                row.delete()
            return
        check_scale(scale)
        if scales.exclude(name=name).count() >= MAX_SCALES:
            raise Refused(f"A project can have up to {MAX_SCALES} scales.")
        row, _ = scales.update_or_create(name=name, defaults=scale._asdict())
        audit.record("scale.set", actor, scale=row.pk)
