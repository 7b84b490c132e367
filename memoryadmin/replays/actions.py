"""Asking for a replay or a second opinion. The worker makes the calls."""

from uuid import UUID

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.core.sweeps import wake_task
from memoryadmin.database.locks import write_lock
from memoryadmin.decisions.explanation import account_for
from memoryadmin.decisions.models import Decision
from memoryadmin.replays import budget, tasks
from memoryadmin.replays.endpoints import endpoint_of
from memoryadmin.replays.models import Opinion, Replay, Trial
from memoryadmin.replays.plans import RUNS, Planner
from memoryadmin.replays.questions import Topic, permission_for, question_about, require_undecided


def start_replay(
    decision: Decision, *, memory: UUID, part: str = "", runs: int = RUNS, actor: Actor
) -> Replay:
    """Asking again while it runs gives the same replay."""
    actor.require(Permission.REPAIR)
    project = actor.project
    endpoint = endpoint_of(project)
    planner = Planner(decision, account_for(decision), endpoint)
    replay = planner.plan(memory, part)
    with write_lock(project.pk):
        same = project.replays.filter(decision=decision.uid, memory__uid=memory, part=part)
        if running := same.filter(finished_at=None).first():
            return running
        # Planning is too slow for the lock, so an erasure may have come between.
        traces = {replay.trace_id, replay.call_trace_id}
        if project.traces.filter(pk__in=traces).exclude(kept_since=None).count() < len(traces):
            raise Refused("The decision's spans are no longer kept.")
        planner.require_sendable()
        if endpoint_of(project).model != replay.model:
            raise Refused("The language model has just changed. Try again.")
        budget.require(endpoint, planner.call.request, calls=2 * runs)
        replay.save()
        Trial.objects.bulk_create(
            Trial(project=project, replay=replay, has_memory=has_memory)
            for has_memory in (True, False) * runs
        )
        audit.record(
            "replay.started",
            actor,
            replay=replay.uid,
            decision=decision.uid,
            memory=memory,
            subject=decision.trace.user_id,
            endpoint=endpoint.pk,
        )
        wake_task(tasks.call)
    return replay


def ask_opinion(topic: Topic, *, actor: Actor) -> Opinion:
    """It replaces an earlier opinion. Asking again before the answer gives the same one."""
    actor.require(permission_for(topic))
    with write_lock(actor.project_id):
        endpoint = endpoint_of(actor.project)
        if not (current := type(topic).objects.filter(pk=topic.pk).first()):
            raise Refused("This has just been removed.")
        require_undecided(current)
        question = question_about(current)
        question.require_sendable()
        same = current.opinions.filter(digest=question.digest)
        if waiting := same.filter(state=Opinion.State.PENDING).first():
            return waiting
        budget.require(endpoint, question.request())
        current.opinions.all().delete()
        opinion = Opinion.objects.create(
            project=actor.project,
            digest=question.digest,
            model=endpoint.model,
            trace=question.trace,
            had_spans=bool(question.trace and question.trace.kept_since),
            **question.links,
        )
        audit.record(
            "opinion.asked",
            actor,
            opinion=opinion.uid,
            subject=opinion.subject_id,
            endpoint=endpoint.pk,
            **{"finding" if opinion.finding_id else "promotion": topic.uid},
        )
        wake_task(tasks.call)
    return opinion
