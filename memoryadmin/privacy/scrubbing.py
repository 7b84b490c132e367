"""Removes a person from our own database, as each model's `on_erasure` says."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db.models import Model, QuerySet

from memoryadmin.core.erasure import Blank, Delete
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.models import Event, Memory, Subject, Trace
from memoryadmin.privacy.footprint import Footprint


def scrub(footprint: Footprint) -> None:
    """Call inside `writing`."""
    rules = [
        (model, rule) for model in apps.get_models() for rule in getattr(model, "on_erasure", ())
    ]
    bystanders = {
        uid
        for model, rule in rules
        if model is Event
        for rows in _rows(model, rule.via, footprint)
        for uid in rows.exclude(memory=None).values_list("memory", flat=True)
    }
    # Blanking comes first, while the links that it follows still exist.
    for model, rule in rules:
        if isinstance(rule, Blank):
            for rows in _rows(model, rule.via, footprint):
                rows.update(**dict.fromkeys(rule.columns))
    for model, rule in reversed(rules):
        if isinstance(rule, Delete):
            for rows in _rows(model, rule.via, footprint):
                rows.delete()
    refold(footprint.project.pk, bystanders - footprint.memories)


def _rows(model: type[Model], via: str, footprint: Footprint) -> Iterator[QuerySet[Any]]:
    target: Any = model
    for name in via.split("__") if via != "pk" else ():
        target = target._meta.get_field(name).related_model
    ids: dict[type[Model], Any] = {
        Subject: [footprint.subject.pk] if footprint.subject else [],
        Trace: footprint.traces,
        Memory: footprint.memories,
    }
    column = "uid" if model is Memory and via == "pk" else via
    for chunk in chunks(ids[target]):
        yield model._default_manager.filter(**{f"{column}__in": chunk})
