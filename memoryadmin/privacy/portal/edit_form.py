"""Reads what a person typed in place of one part of a memory."""

import json
from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.outline import Part
from memoryadmin.privacy.portal.plain_words import MARKER, in_words
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.parts import LINE, parsed, parts_of

MAX_GROWTH = 10_000  # characters


def edited(content: str, part: Part, typed: Sequence[str]) -> str:
    """The memory with this part as typed, one text for each of its `fields_of`."""
    typed = [text.replace("\r\n", "\n").strip() for text in typed]
    if not any(typed):
        raise Refused(_("It is empty. To remove it, go back and choose Remove."))
    if sum(map(len, typed)) > MAX_GROWTH + len(part.text):
        raise Refused(_("It is too long. Please shorten it."))
    if "\0" in "".join(typed):
        raise Refused(_("It contains an invisible character. Type it again instead of pasting it."))
    if not part.key:
        return typed[0]
    new: Any
    if part.form == LINE:
        marker = part.value.removesuffix(MARKER.sub("", part.value, count=1))
        new = marker + " ".join(typed[0].splitlines())
    elif isinstance(part.value, dict):
        pairs = zip(part.value.items(), typed, strict=False)
        new = part.value | {name: _like(old, text) for (name, old), text in pairs}
    else:
        new = _like(part.value, typed[0])
    copies = [each.inverse() for each in reversed(parts_of(content)) if each.key == part.key]
    changes = [copy._replace(new=new) for copy in copies]
    return content if new == part.value else merge(content, changes).text


def _like(old: Any, text: str) -> Any:
    """A value keeps its type, or the application may be unable to read it."""
    if text == in_words(old).strip():
        return old
    if old is None or isinstance(old, str):
        return text
    if isinstance(old, bool):
        answers = {in_words(answer).casefold(): answer for answer in (True, False)}
        if text.casefold() not in answers:
            raise Refused(_("Enter yes or no."))
        return answers[text.casefold()]
    is_number = isinstance(old, int | float)
    values = parsed(f"[{text}]")
    if not (isinstance(values, list) and len(values) == 1):
        values = [text]
    if type(values[0]) in ((int, float) if is_number else (type(old),)):
        return values[0]
    example = json.dumps(old, ensure_ascii=False)
    raise Refused(_("Enter a number.") if is_number else _("Write it like this: %s") % example)
