"""What a person may do to their own memories."""

from django.utils import timezone
from django.utils.translation import gettext as _

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger import journal, tombstones
from memoryadmin.ledger.aliases import ids_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, SourceType, State
from memoryadmin.privacy import journal_entries
from memoryadmin.review.gate import ask_gate
from memoryadmin.review.gate_messages import Question
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.stores.commands import repairs
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.parts import FIELD, parts_of


def correct_memory(memory: Memory, text: str, *, actor: Actor) -> Verdict:
    """It passes the gate, like any write: a person may not grant themselves a refund."""
    _require_changeable(memory)
    text = repairs.checked_edit(memory.content, text, masker_of(actor.project))
    source = Source(type=SourceType.PERSON.value, inferred=False)
    tenant, subject = memory.subject.person if memory.subject else ("", "")
    question = Question(
        memory.store.name,
        text,
        subject=subject,
        tenant=tenant,
        scope=memory.scope,
        address=memory.address,
        record_id=memory.record_id,
        source=source,
        corrects=memory,
    )
    with write_lock(actor.project_id):
        answer = ask_gate(question, actor=actor)
        if answer.verdict == Verdict.ALLOW:
            repairs.rewrite(memory, text, source, write_id=answer.write_id)
            audit.record("memory.corrected", actor, memory=memory.uid)
    return answer.verdict


def remove_memory(memory: Memory, *, actor: Actor) -> None:
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        _require_changeable(memory)
        [order] = repairs.delete_all([memory], Op.DELETE)
        journal.write(actor.project, journal_entries.of_removal(memory, order.at))
        audit.record("memory.removed", actor, memory=memory.uid)


def remove_part(memory: Memory, key: str, *, actor: Actor) -> None:
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        _require_changeable(memory)
        order = take_out(memory, key)
        journal.write(actor.project, journal_entries.of_part_removal(memory, key, order.at))
        audit.record("memory.part_removed", actor, memory=memory.uid)


def take_out(memory: Memory, key: str) -> Event:
    """Every copy of the part. A field stays, as null."""
    if not (copies := [part for part in parts_of(memory.content) if part.key == key]):
        raise Refused("The memory no longer has this part.")
    changes = [part.inverse()._replace(is_null=part.form == FIELD) for part in reversed(copies)]
    return repairs.change_parts(memory, changes, repairs.BY_A_MEMBER)


def opt_out(person: Person, *, is_on: bool, actor: Actor) -> None:
    actor.require(Permission.PRIVACY)
    project = actor.project
    with write_lock(project.pk):
        digests = [tombstones.opt_out_digest(project, each) for each in ids_of(project, person)]
        if is_on:
            tombstones.bury(project, digests, timezone.now())
        else:
            tombstones.lift(project, digests)
        audit.record("person.opted_out" if is_on else "person.opted_in", actor, person=digests[0])


def why_unchangeable(memory: Memory) -> str:
    """In words for the person, who is not told of a legal hold. Empty if it can be changed."""
    memory.refresh_from_db()
    if memory.state == State.RESTRICTED:
        return _("This note is set aside and not in use, so it cannot be changed.")
    if memory.state != State.ACTIVE:
        return _("This note is already being removed.")
    if held_in(memory.project_id).covers(memory.store_id, memory.subject_id):
        return _("We have to keep this note as it is for now. Contact us if it is wrong.")
    return ""


def _require_changeable(memory: Memory) -> None:
    if why := why_unchangeable(memory):
        raise Refused(why)
