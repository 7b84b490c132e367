"""Says whose an address is without a function, for a store that is connected by a form."""

from collections.abc import Callable, Sequence
from typing import Any

from memoryadmin_sdk.ownership import Ownership


def ownership_by(pattern: str, parts_of: Callable[[Any], Sequence[str]] = tuple) -> Ownership:
    """`users/{tenant}/{subject}` fits an address that begins with those parts. `*` fits any."""
    labels = pattern.strip("/").split("/")
    stray = [label for label in labels if "{" in label and label not in ("{subject}", "{tenant}")]
    if labels.count("{subject}") != 1 or stray:
        raise ValueError(
            f"“{pattern}” must have {{subject}} once, between slashes, and may have {{tenant}}."
        )

    def part(name: str) -> Callable[[Any], str]:
        def locate(address: Any) -> str:
            parts = parts_of(address)
            pairs = zip(labels, parts, strict=False)
            fits = all(label in (part, "*", "{subject}", "{tenant}") for label, part in pairs)
            return parts[labels.index(name)] if fits and len(parts) >= len(labels) else ""

        return locate

    def address_for(scope: str, subject: str) -> list[str]:
        return [subject if label == "{subject}" else label for label in labels]

    if "{tenant}" in labels:
        return Ownership(part("{subject}"), tenant=part("{tenant}"))
    return Ownership(part("{subject}"), address_for=None if "*" in labels else address_for)
