"""A signed receipt, retold for someone who has never heard of a store."""

from typing import Any

from django.utils.translation import gettext as _

from memoryadmin.ledger.words import Layer
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.remainders import for_the_person
from memoryadmin.privacy.signatures import Receipt

Place = dict[str, Any]


def retold(receipt: Receipt, type: str) -> dict[str, Any]:
    """The stores that keep one sort of thing make one entry, since their names mean nothing."""
    by_sort: dict[str, list[Place]] = {}
    for place in receipt.get("places", ()):
        by_sort.setdefault(_sort_of(place), []).append(place)
    return {
        "places": {sort: _results(places, type) for sort, places in by_sort.items()},
        "remaining": for_the_person(receipt.get("remaining", [])),
    }


def _sort_of(place: Place) -> str:
    sorts: dict[str, str] = {
        Layer.LONG_TERM: _("The assistant's notes"),
        Layer.WORKSPACE: _("The assistant's files"),
    }
    return sorts.get(place["layer"], _("Saved conversations"))


def _results(places: list[Place], type: str) -> list[str]:
    """An empty place is worth a sentence only if all are empty."""
    others = [each for each in places if (each["result"], each["found"]) != ("verified", 0)]
    if not others:
        return [_("We looked, and found nothing about you.")]
    return list(dict.fromkeys(_result(place, type) for place in others))


def _result(place: Place, type: str) -> str:
    if place["result"] == "partial" and type == PrivacyRequest.Type.ACCESS:
        return _("We could not list everything in this system, so it may hold more about you.")
    results = {
        "verified": _("We deleted your data, then checked that none is left."),
        "attested": _(
            "Our staff confirmed that your data is gone. We could not check it automatically."
        ),
        "ended": _("Your data was kept only temporarily, and is gone."),
        "partial": _("Some of your data may remain."),
        "listed": _("Your copy includes what we found."),
        "restricted": _("Your data is kept, and the assistant no longer uses it."),
    }
    return results.get(
        place["result"], _("Your data is kept. We cannot stop the assistant from reading it.")
    )
