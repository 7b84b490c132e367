from django import template

from memoryadmin.review.labels import AUDIENCES, ORIGINS, OUTCOMES

register = template.Library()


@register.filter
def audience(scope: str) -> str:
    return AUDIENCES.get(scope, scope)


@register.filter
def origin(source_type: str) -> str:
    return ORIGINS.get(source_type, source_type)


@register.filter
def outcome(state: str) -> str:
    return OUTCOMES[state]
