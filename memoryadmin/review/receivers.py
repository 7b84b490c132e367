"""What review does when an executor had to merge a change, or found a clash."""

from django.dispatch import receiver

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.provenance.write_sources import listed_source
from memoryadmin.review.models import Promotion
from memoryadmin.review.steps import add_step
from memoryadmin.review.ungated_writes import review_listed
from memoryadmin.review.withdrawals import reopen
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.repairs import NO_BASE
from memoryadmin.stores.commands.signals import record_shown
from memoryadmin.traces.rules import masker_of


@receiver(record_shown)
def _on_record_shown(command: Command, content: str, **_: object) -> None:
    if not (cause := command.cause):
        return
    content = masker_of(command.project).text(content)
    if command.state == Command.State.DONE:
        cause.content = content
        cause.save(update_fields=["content"])
        return
    listing = record_act(cause, Op.LIST, Outcome.LISTED, content=content, write_id="")
    for promotion in Promotion.objects.filter(result=cause).exclude(parts=[]):
        if promotion.live:  # what was to go is still there, perhaps in other words
            review_listed(command.project, [listed_source(listing, cause.content or "")])
        else:
            _reopen(promotion, command)


def _reopen(promotion: Promotion, command: Command) -> None:
    """The clash comes back to the reviewer, who is now shown both versions."""
    exact = {name: command.payload[name] for name in ("address", "record_id", "value")}
    promotion.exact_write = exact | {"base_hash": NO_BASE}
    add_step(promotion, "clashed", Actor.server(command.project).reference)
    reopen(promotion)
    audit.record("promotion.clashed", Actor.server(command.project), promotion=promotion.uid)
