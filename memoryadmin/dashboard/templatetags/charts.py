"""Charts for the pages of apps that cannot import this one."""

from collections.abc import Mapping
from datetime import date

from django import template

from memoryadmin.dashboard import charts
from memoryadmin.dashboard.links import link

register = template.Library()


@register.simple_tag(takes_context=True)
def daily_chart(
    context: template.Context, by_day: Mapping[date, int], days: int, page: str, day_filter: str
) -> charts.DailyChart:
    """Each bar opens `page`, filtered to its day."""
    project = context["project"]
    return charts.daily(by_day, days, lambda day: link(page, project, **{day_filter: day}))
