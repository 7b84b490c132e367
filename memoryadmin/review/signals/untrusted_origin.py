from memoryadmin.ledger.words import SourceType
from memoryadmin.review.signals.write import Write

LABEL, RISK = "Untrusted origin", 3

_LINKS = {
    "source": "It comes from {}, which an outsider may have written.",
    "part": "Part of it comes from {}, which an outsider may have written.",
    "inherited": "It derives from a memory that came from {}.",
    "nearby": "Nothing that the user said accounts for it, and the run had read {}.",
}


def signal(write: Write) -> str | None:
    if not write.outsiders:
        return None
    outsider = write.outsiders[0]
    origin = "a document" if outsider["type"] == SourceType.DOCUMENT else "a tool's result"
    named = f"{origin} ({outsider['name']})" if outsider["name"] else origin
    return _LINKS[outsider["link"]].format(named)
