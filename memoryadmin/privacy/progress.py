"""Whom an open request is waiting for. Its state alone does not say."""

from memoryadmin.privacy import store_steps
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.referrals import undecided_in
from memoryadmin.stores.commands.models import Command

State = PrivacyRequest.State


def waits_for_a_member(request: PrivacyRequest) -> bool:
    if request.state != State.IN_STORES:
        return request.state in (State.WAITING, State.DECIDING)
    return bool(tasks_by_hand(request) or undecided_in(request))


def tasks_by_hand(request: PrivacyRequest) -> list[Command]:
    tasks = store_steps.all_commands(request)
    return [task for task in tasks if task.state == Command.State.PENDING and not task.copy_id]


def state_in_words(request: PrivacyRequest) -> str:
    if request.state == State.IN_STORES and waits_for_a_member(request):
        return str(State.WAITING.label)
    return request.get_state_display()
