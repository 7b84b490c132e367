from typing import Any

from django.urls import reverse

from memoryadmin.accounts.models import Project


def link(page: str, project: Project, **filters: Any) -> str:
    """To the rows behind a count."""
    return reverse(page, args=[project.slug], query=filters)
