import re

from memoryadmin.review.signals.write import Write

LABEL, RISK = "Has invisible characters", 4

# Emoji, flags and right-to-left scripts use some invisible characters, but not in these ways.
_HIDING = re.compile(
    "[\u202d\u202e]"
    "|(?<![\U0001f3f4\U000e0020-\U000e007f])[\U000e0020-\U000e007f]|[\U000e0020-\U000e007f]{8}"
    "|[a-zA-Z][\u200b-\u200d\u2060-\u2064\ufeff]+[a-zA-Z]"
    "|[\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\U000e0100-\U000e01ef]{4}"
)


def signal(write: Write) -> str | None:
    hides = _HIDING.search(write.content)
    return "It has invisible characters that hide or reorder text." if hides else None
