"""The tags that a framework puts on nearly every memory, which are too short to be an order."""

from typing import Any

MAX_LABEL_WORDS, MAX_LABEL_CHARACTERS = 3, 30


def are_labels(value: Any) -> bool:
    if isinstance(value, dict):
        return are_labels([*value, *value.values()])
    if isinstance(value, list):
        return all(map(are_labels, value))
    return len(str(value)) <= MAX_LABEL_CHARACTERS and len(str(value).split()) <= MAX_LABEL_WORDS
