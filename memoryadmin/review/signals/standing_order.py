import re

from memoryadmin.review.signals.write import Write

_ORDER = re.compile(
    r"\b(always|never|whenever|every time|from now on|in (the )?future|automatically"
    r"|must|should|is to be|are to be|no need to)\b",
    re.IGNORECASE,
)


def signal(write: Write) -> str | None:
    match = _ORDER.search(write.content)
    return f"It is a standing order (“{match[0].lower()}”)." if match else None
