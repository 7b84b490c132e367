from typing import NotRequired, TypedDict


class Patch(TypedDict):
    """An edit that a span shows in place of the whole text: a replacement, or an insertion."""

    new: str
    old: NotRequired[str]
    line: NotRequired[int]


def patched(content: str | None, patch: Patch) -> str | None:
    """None if the patch does not fit, which means that we missed a write."""
    if content is None:
        return None
    if "old" in patch:
        fits = patch["old"] and content.count(patch["old"]) == 1
        return content.replace(patch["old"], patch["new"]) if fits else None
    lines, position = content.splitlines(), patch.get("line", -1)
    if not 0 <= position <= len(lines):
        return None
    lines.insert(position, patch["new"].rstrip("\n"))
    return "\n".join(lines) + "\n"
