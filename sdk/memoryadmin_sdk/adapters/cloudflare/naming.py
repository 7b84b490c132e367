"""Whose a profile is. Its name may have only lower-case letters, digits and inner hyphens."""

import re
from contextlib import suppress

from memoryadmin_sdk.ownership import Ownership

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,98}[a-z0-9])?")
_SPELT = "hex--"


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def spelt(subject: str) -> str:
    """The id as part of a name, as `profileFor` in the TypeScript SDK spells it."""
    is_plain = is_name(subject) and not subject.startswith(_SPELT)
    return subject if is_plain else _SPELT + subject.encode(errors="replace").hex()


def ownership_by(pattern: str) -> Ownership:
    before, marker, after = pattern.partition("{subject}")
    if not (marker and is_name(f"{before}a{after}")):
        raise ValueError(
            f"“{pattern}” must have {{subject}} once, among lower-case letters, digits and hyphens."
        )

    def profile_for(scope: str, subject: str) -> str:
        return before + spelt(subject) + after

    def subject_of(profile: str) -> str:
        subject = profile.removeprefix(before).removesuffix(after)
        if subject.startswith(_SPELT):
            with suppress(ValueError):
                subject = bytes.fromhex(subject.removeprefix(_SPELT)).decode()
        return subject if profile_for("user", subject) == profile else ""

    return Ownership(subject_of, address_for=profile_for)
