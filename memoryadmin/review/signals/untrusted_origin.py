from memoryadmin.ledger.words import SourceType
from memoryadmin.review.signals.write import Write

LABEL, RISK = "Comes from a tool or document", 3

_LINKS = {
    "source": "It comes from {}, which someone other than the user may have written.",
    "part": "Part of it comes from {}, which someone other than the user may have written.",
    "inherited": "It is based on another memory, which came from {}.",
    "nearby": "The user did not say it, and the agent had just read {}.",
}


def signal(write: Write) -> str | None:
    if not write.outsiders:
        return None
    outsider = write.outsiders[0]
    origin = "a document" if outsider["type"] == SourceType.DOCUMENT else "a tool's result"
    named = f"{origin} ({outsider['name']})" if outsider["name"] else origin
    return _LINKS[outsider["link"]].format(named)
