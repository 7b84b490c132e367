"""Setting, testing and removing a project's language model."""

import re
from urllib.parse import urlsplit

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.core.outbound import check_url
from memoryadmin.database.locks import write_lock
from memoryadmin.replays import budget, chat
from memoryadmin.replays.models import Endpoint
from memoryadmin.replays.outbox import note_unsupported, stop_waiting_calls

TEST_SECONDS = 20.0
MAX_KEY_LENGTH = 4000
# The least and the most of each.
LIMITS = {
    "daily_calls": (1, 100_000),
    "daily_tokens": (1000, 1_000_000_000),
    "answer_tokens": (16, 100_000),
}
_GREETING = {"messages": [{"role": "user", "content": "Reply with the word OK."}]}


class BadAddress(Refused):
    pass


class BadKey(Refused):
    pass


def endpoint_of(project: Project) -> Endpoint:
    if endpoint := project.endpoints.first():
        return endpoint
    raise Refused("This project has no language model. An administrator can set one.")


def set_endpoint(
    *, address: str, model: str, key: str | None = None, actor: Actor, **limits: int
) -> Endpoint:
    """With no `key`, the saved one stays if the address does. An empty `key` removes it."""
    actor.require(Permission.ADMINISTER)
    address = _base_of(address)
    if key and not re.fullmatch("[!-~]+", key):
        raise BadKey("An API key has only ASCII characters, and no spaces.")
    with write_lock(actor.project_id):
        endpoint = actor.project.endpoints.first() or Endpoint(project=actor.project)
        if endpoint.pk and endpoint.address != address:
            remove_endpoint(endpoint, actor=actor)
            limits = {name: getattr(endpoint, name) for name in LIMITS} | limits
            endpoint = Endpoint(project=actor.project)
        elif endpoint.pk and endpoint.model != model:  # a replay must not mix two models
            stop_waiting_calls("An administrator changed the language model.", actor.project)
        endpoint.address, endpoint.model = address, model
        endpoint.key = endpoint.key if key is None else key or None
        endpoint.unsupported, endpoint.resting_until = [], None
        for name, amount in limits.items():
            setattr(endpoint, name, amount)
        endpoint.save()
        amounts = {name: getattr(endpoint, name) for name in LIMITS}
        audit.record("language_model.set", actor, endpoint=endpoint.pk, **amounts)
    return endpoint


def remove_endpoint(endpoint: Endpoint, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        deleted, _ = Endpoint.objects.filter(pk=endpoint.pk).delete()
        if deleted:
            stop_waiting_calls("An administrator removed the language model.", actor.project)
            audit.record("language_model.removed", actor, endpoint=endpoint.pk)
            guards.note_removal(actor.project, endpoint)


def try_endpoint(*, actor: Actor) -> None:
    """Sends a greeting and no stored data. It refuses with the cause unless the model answers."""
    actor.require(Permission.ADMINISTER)
    while True:  # it ends, since an option that was refused is not sent again
        with write_lock(actor.project_id):
            endpoint = endpoint_of(actor.project)
            reservation = budget.reserve(endpoint, _GREETING)
            audit.record("language_model.tested", actor, endpoint=endpoint.pk)
        outcome = chat.attempt(endpoint, _GREETING, TEST_SECONDS)
        with write_lock(actor.project_id):
            budget.correct(reservation, outcome.tokens)
            if isinstance(outcome, chat.Unsupported):
                note_unsupported(endpoint, outcome.option)
                continue
        if isinstance(outcome, chat.Failure):
            raise Refused(f"The test failed. {outcome}")
        return


def _base_of(address: str) -> str:
    try:
        check_url(address)
    except Refused as refusal:
        raise BadAddress(str(refusal)) from None
    if "?" in address or "#" in address:
        raise BadAddress("The address cannot have a ? or a #. Enter the API key in its own field.")
    parts = urlsplit(address)
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()
