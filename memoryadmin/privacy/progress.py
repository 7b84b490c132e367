"""Whom an open request is waiting for. Its state alone does not say."""

from django.db.models import Exists, OuterRef, Q

from memoryadmin.core.dates import day_in_words
from memoryadmin.privacy import store_steps
from memoryadmin.privacy.models import PrivacyRequest, Referral, TraceReferral
from memoryadmin.stores.commands.models import Command

State = PrivacyRequest.State

_WITH_A_MEMBER = (State.WAITING, State.DECIDING)


def waiting_for_a_member() -> Q:
    """The requests with a decision to make, or a task to do by hand."""
    ours = Q(request=OuterRef("pk"))
    by_hand = Command.objects.filter(state=Command.State.PENDING, copy=None)
    deletions = by_hand.filter(kind=Command.Kind.DELETE, cause__memory=OuterRef("memory"))
    has_work = (
        Exists(by_hand.filter(step__request=OuterRef("pk")))
        | Exists(Referral.objects.filter(ours, erase=None))
        | Exists(Referral.objects.filter(ours, Exists(deletions), erase=True, only_parts=False))
        | Exists(TraceReferral.objects.filter(ours, erase=None, trace__user=None))
    )
    return Q(state__in=_WITH_A_MEMBER) | Q(has_work, state=State.IN_STORES)


def waits_for_a_member(request: PrivacyRequest) -> bool:
    if request.state != State.IN_STORES:
        return request.state in _WITH_A_MEMBER
    return PrivacyRequest.objects.filter(waiting_for_a_member(), pk=request.pk).exists()


def tasks_by_hand(request: PrivacyRequest) -> list[Command]:
    tasks = store_steps.all_commands(request)
    return [task for task in tasks if task.state == Command.State.PENDING and not task.copy_id]


def state_in_words(request: PrivacyRequest) -> str:
    if request.state == State.IN_STORES and waits_for_a_member(request):
        return str(State.WAITING.label)
    if request.lifted_at:
        return f"Lifted on {day_in_words(request.lifted_at)}"
    return request.get_state_display()
