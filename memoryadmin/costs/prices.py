"""What a million tokens of each model cost, as an administrator has said."""

import re
from collections.abc import Mapping
from typing import TypedDict

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.costs.models import PriceList
from memoryadmin.costs.usage_rows import MAX_NAME
from memoryadmin.database.locks import write_lock

MAX_MODELS, MAX_PRICE = 200, 10**9

_DATE = re.compile(r"[-@](?:\d{4}-\d\d-\d\d|\d{8})$")


class Price(TypedDict):
    """Of a million tokens."""

    input: float
    output: float


def price_list_of(project: Project) -> PriceList:
    return PriceList.objects.filter(project=project).first() or PriceList(project=project)


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    """`gpt-4o-2024-08-06` costs what `gpt-4o` does, unless it has a price of its own."""
    return prices.get(model) or prices.get(_DATE.sub("", model))


def set_prices(*, currency: str, prices: Mapping[str, Price], actor: Actor) -> PriceList:
    """Replaces the whole list."""
    actor.require(Permission.ADMINISTER)
    if not re.fullmatch("[A-Za-z]{3}", currency):
        raise Refused("Enter the currency as three letters, such as USD or EUR.")
    if len(prices) > MAX_MODELS:
        raise Refused(f"A project can have prices for up to {MAX_MODELS} models.")
    for model, price in prices.items():
        if not (0 < len(model.strip()) <= MAX_NAME and model.isprintable()):
            raise Refused(f"A model's name must be 1 to {MAX_NAME} printable characters.")
        if not (0 <= price["input"] <= MAX_PRICE and 0 <= price["output"] <= MAX_PRICE):
            raise Refused(f"The prices of “{model}” must be from 0 to {MAX_PRICE:,}.")
    with write_lock(actor.project_id):
        terms = {"currency": currency.upper(), "prices": prices}
        price_list, _ = PriceList.objects.update_or_create(project=actor.project, defaults=terms)
        audit.record("prices.set", actor, count=len(prices))
    return price_list
