"""Changes to how a project's spans are read."""

import re

import orjson

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger.masking import own_pattern
from memoryadmin.traces.mapped_tasks import tasks_resting_on
from memoryadmin.traces.models import MaskPattern, StorePattern, ToolMapping

MAX_MASK_PATTERNS = 50


def map_tool(*, tool: str, actor: Actor, **shape: str) -> ToolMapping:
    """Say what a tool does, and have the history of its calls read again."""
    actor.require(Permission.OPERATE)
    with write_lock(actor.project_id):
        if not actor.project.tool_mappings.filter(tool=tool, **shape).exists():
            _refuse_while_tasks_wait(tool, actor)
        mapping, _ = actor.project.tool_mappings.update_or_create(tool=tool, defaults=shape)
        audit.record("tool.mapped", actor, mapping=mapping.pk)
        _rescan(tool, actor)
    return mapping


def unmap_tool(mapping: ToolMapping, *, actor: Actor) -> None:
    actor.require(Permission.OPERATE)
    with write_lock(actor.project_id):
        _refuse_while_tasks_wait(mapping.tool, actor)
        audit.record("tool.unmapped", actor, mapping=mapping.pk)
        mapping.delete()
        _rescan(mapping.tool, actor)


def group_stores(
    *, pattern: str, store: str, names_subject: bool = False, actor: Actor
) -> StorePattern:
    actor.require(Permission.OPERATE)
    if pattern.count("*") != 1:
        raise Refused("A pattern needs exactly one *, where the ids differ. For example: user-*")
    with write_lock(actor.project_id):
        grouping, _ = actor.project.store_patterns.update_or_create(
            pattern=pattern, defaults={"store": store, "names_subject": names_subject}
        )
        audit.record("stores.grouped", actor, pattern=grouping.pk)
        _rescan(max(pattern.split("*"), key=len), actor)
    return grouping


def ungroup_stores(grouping: StorePattern, *, actor: Actor) -> None:
    actor.require(Permission.OPERATE)
    with write_lock(actor.project_id):
        audit.record("stores.ungrouped", actor, pattern=grouping.pk)
        grouping.delete()
        _rescan(max(grouping.pattern.split("*"), key=len), actor)


def add_mask(*, label: str, regex: str, actor: Actor) -> MaskPattern:
    """It applies to what arrives from now on."""
    actor.require(Permission.ADMINISTER)
    check_mask(label=label, regex=regex)
    with write_lock(actor.project_id):
        if actor.project.mask_patterns.count() >= MAX_MASK_PATTERNS:
            raise Refused(f"A project can have {MAX_MASK_PATTERNS} patterns of its own.")
        mask, _ = actor.project.mask_patterns.get_or_create(label=label, regex=regex)
        audit.record("mask.added", actor, pattern=mask.pk)
    return mask


def check_mask(*, label: str, regex: str) -> None:
    if not re.fullmatch(r"[A-Za-z ]+", label):
        raise Refused("Use only the letters A to Z and spaces in the label.")
    try:
        own_pattern(label, regex)
    except ValueError as error:
        raise Refused(error) from None


def remove_mask(mask: MaskPattern, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        audit.record("mask.removed", actor, pattern=mask.pk)
        mask.delete()


def _refuse_while_tasks_wait(tool: str, actor: Actor) -> None:
    if task := tasks_resting_on(actor.project, tool).first():
        raise Refused(
            f"A memory that came from this tool has a task waiting in the store “{task.store}”. "
            "Do or withdraw the task first."
        )


def _rescan(text: str, actor: Actor) -> None:
    enqueue(actor.project_id, Job.Kind.RESCAN, [Work(payload=orjson.dumps([text, 0]))])
