"""Refuses a form whose page shows something that has since changed, and says what changed.

The view gives `snapshot(facts)` to the template, which sends it back with `parts/seen.html`. On the
POST, the view calls `refuse_if_stale` with the facts as they are now, inside the action's lock.
"""

import json
from collections.abc import Mapping
from hashlib import sha256

from django.http import HttpRequest
from django.utils.text import Truncator

from memoryadmin.core.errors import Refused

Facts = Mapping[str, object]  # each in a member's words, such as {"the role": "reviewer"}

FIELD, SHOWN = "seen", 80


def snapshot(facts: Facts) -> str:
    return json.dumps({name: _mark(value) for name, value in facts.items()})


def refuse_if_stale(request: HttpRequest, facts: Facts) -> None:
    try:
        seen = {name: (str(a), str(b)) for name, (a, b) in json.loads(request.POST[FIELD]).items()}
    except KeyError:  # a form with no snapshot rests on nothing that it showed
        return
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise Refused("Nothing was done, because the form was damaged. Try again.") from None
    changes = [
        _change(name, seen[name][0], now[0])
        for name, value in facts.items()
        if name in seen and seen[name] != (now := _mark(value))
    ]
    if changes:
        raise Refused(f"Nothing was done. Since you opened the page, {'; '.join(changes)}.")


def _mark(value: object) -> tuple[str, str]:
    text = "" if value is None else str(value)
    return Truncator(text).chars(SHOWN), sha256(text.encode(errors="replace")).hexdigest()[:16]


def _change(name: str, before: str, now: str) -> str:
    if before == now:
        return f"{name} changed"
    before, now = (f"“{text[:SHOWN]}”" if text else "nothing" for text in (before, now))
    return f"{name} changed from {before} to {now}"
