from typing import Any

from django.urls import reverse
from django_filters import FilterSet

from memoryadmin.accounts.models import Project


def link(page: str, project: Project, **filters: Any) -> str:
    """To the rows behind a count."""
    return reverse(page, args=[project.slug], query=filters)


def linked_filters(filters: FilterSet, in_the_form: set[str]) -> dict[str, str]:
    """The filters that a link has set, and for which the page's form has no control."""
    others = filters.filters.keys() - in_the_form
    return {name: value for name, value in filters.data.items() if value and name in others}
