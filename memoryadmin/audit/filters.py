"""Shared by the page, its export and the API."""

import django_filters
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from memoryadmin.audit.models import Entry


class EntryFilter(django_filters.FilterSet):  # type: ignore[misc]
    action = django_filters.CharFilter()
    actor = django_filters.CharFilter(label="As entries give it: `user:1`, `key:2` or `server`")
    from_date = django_filters.DateFilter("at", lookup_expr="date__gte", label="First day, in UTC")
    to_date = django_filters.DateFilter("at", lookup_expr="date__lte", label="Last day, in UTC")
    id = django_filters.CharFilter(method="naming", label="Any of an entry's ids, in full")

    def naming(self, entries: QuerySet[Entry], _: str, value: str) -> QuerySet[Entry]:
        # The databases share no way to search an object's values. In its text, a name is
        # followed by a colon, and a value by one of these.
        is_value = Q(text__icontains=f'"{value}",') | Q(text__icontains=f'"{value}"}}')
        return entries.alias(text=Cast("ids", TextField())).filter(is_value)
