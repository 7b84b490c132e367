"""Template filters, available in every template."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django import template
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from memoryadmin.decisions.search import matching_part
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.detectors.duplicate import SECOND_RECORD
from memoryadmin.findings.models import Finding, Occurrence
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.outline import Part
from memoryadmin.ledger.text import storable
from memoryadmin_sdk.system import ABILITIES

register = template.Library()
register.filter("secrets_in", secrets_in)
register.filter("matching_part", matching_part)

_INVISIBLE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f"
    "\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff]+"
)
_UNITS = [(365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "min"), (1, "s")]
_SPELT = [(86400, "day"), (3600, "hour"), (60, "minute"), (1, "second")]


@register.filter
def ago(at: datetime | None, otherwise: str = "never") -> SafeString:
    """Relative time, with the exact time on hover."""
    if not at:
        return format_html('<span class="muted">{}</span>', otherwise)
    seconds = (timezone.now() - at).total_seconds()
    size, unit = next((pair for pair in _UNITS if abs(seconds) >= pair[0]), _UNITS[-1])
    amount = f"{int(abs(seconds) // size)} {unit}"
    text = "just now" if abs(seconds) < 5 else f"{amount} ago" if seconds > 0 else f"in {amount}"
    exact = f"{at:%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', at.isoformat(), exact, text)


@register.filter
def until(start: datetime, end: datetime) -> str:
    """Rounded, in the largest unit that fits."""
    seconds = max(0, (end - start).total_seconds())
    size, unit = next((pair for pair in _SPELT if seconds >= 0.99 * pair[0]), _SPELT[-1])
    return f"{(amount := round(seconds / size)):,} {unit}{'s' * (amount != 1)}"


@register.filter
def duration(nanoseconds: int) -> str:
    milliseconds = nanoseconds / 1e6
    if milliseconds < 1000:
        return f"{milliseconds:.{int(milliseconds < 10)}f} ms"
    return f"{milliseconds / 1000:.1f} s"


@register.filter
def words(name: str) -> str:
    return str(name).replace("_", " ")


@register.filter
def passage(source: Source) -> SafeString:
    """The excerpt, with the part that matched marked."""
    return marked(source.get("excerpt", ""), [source.get("passage", [0, 0])])


@register.filter
def marked(text: str, places: Sequence[Sequence[int]]) -> SafeString:
    """`places` are starts and ends, in order."""
    pieces, at = [], 0
    for start, end in places:
        pieces.append(
            format_html("{}<mark>{}</mark>", visible(text[at:start]), visible(text[start:end]))
        )
        at = end
    return mark_safe("".join(pieces) + visible(text[at:]))


@register.filter
def found(text: str, query: str) -> SafeString:
    """With the words that a search matched marked."""
    return marked(text, [match.span() for match in _matches(query, text)])


@register.filter
def around(text: str, query: str) -> SafeString:
    """Likewise, cut to the part around the first of them."""
    start = max(0, next((match.start() for match in _matches(query, text)), 0) - 60)
    return found(
        "…" * (start > 0) + text[start : start + 140] + "…" * (len(text) > start + 140), query
    )


def _matches(query: str, text: str) -> list[re.Match[str]]:
    words = re.findall(r"[^\W_]+", query)[:20]
    pattern = rf"(?<![^\W_])(?:{'|'.join(words)})"
    return list(re.finditer(pattern, text, re.IGNORECASE)) if words else []


@register.simple_tag(takes_context=True)
def part_url(context: template.Context, memory: Memory, part: Part | None) -> str:
    """To the part's row on the memory's page."""
    url = reverse("memory", args=[context["project"].slug, memory.uid])
    return f"{url}?part={part.key}#part-{part.key}" if part else url


@register.filter
def finding_label(finding: Finding) -> str:
    return KINDS[finding.type].label


@register.filter
def second_record(memory: UUID) -> Finding | None:
    """The finding that this record and another are likely one profile, while both are there."""
    pairs = Occurrence.objects.filter(Q(memory=memory) | Q(other=memory))
    first = pairs.filter(KINDS["duplicate"].standing, finding__variant=SECOND_RECORD).first()
    return first.finding if first else None


@register.filter
def visible(text: str) -> SafeString:
    """Text in which each invisible character is shown by its code, and so has no effect."""
    return mark_safe(_INVISIBLE.sub(_as_code, escape(text)))


def _as_code(match: re.Match[str]) -> str:
    run = match[0]
    if all("\U000e0020" <= character < "\U000e007f" for character in run):
        shown = "hidden: " + "".join(chr(ord(character) - 0xE0000) for character in run)
    else:
        shown = " ".join(f"U+{ord(character):04X}" for character in run)
    return format_html('<span class="invisible">{}</span>', shown)


@register.filter
def with_code(text: str) -> SafeString:
    """Text in which `backticks` mark code."""
    pieces = text.split("`")
    pairs = zip(pieces[::2], [*pieces[1::2], ""], strict=False)
    return format_html_join("", "{}<code>{}</code>", pairs)


@register.filter
def pretty(value: Any) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, indent=2, ensure_ascii=False, default=repr, skipkeys=True)
    return storable(str(value))


@register.filter
def abilities(declaration: dict[str, Any]) -> list[tuple[str, Any]]:
    """In their usual order, which PostgreSQL's JSON does not keep."""
    return [(name, declaration["abilities"][name]) for name in ABILITIES]
