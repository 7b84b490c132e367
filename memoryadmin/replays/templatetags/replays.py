"""For the pages of apps that may not import this one."""

from typing import Any

from django import template

from memoryadmin.decisions.explanation import Entry, Explanation
from memoryadmin.decisions.models import Decision
from memoryadmin.replays import panels
from memoryadmin.replays.questions import Topic

register = template.Library()


@register.simple_tag(takes_context=True)
def replay_offer(context: template.Context, decision: Decision, account: Explanation) -> Any:
    return panels.Offer(decision, account, context["request"].actor)


@register.filter
def obstacle_for(offer: panels.Offer, entry: Entry) -> str | None:
    return offer.obstacle_for(entry)


@register.inclusion_tag("replays/replays.html")
def replays_of(decision: Decision) -> dict[str, Any]:
    return panels.replays_panel(decision)


@register.inclusion_tag("replays/opinion.html", takes_context=True)
def second_opinion(context: template.Context, topic: Topic) -> dict[str, Any]:
    """For a finding or a held write. It shows nothing where there is no opinion to be had."""
    return panels.opinion_panel(topic, context["request"].actor)
