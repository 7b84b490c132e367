from memoryadmin.provenance.classifier import UNREAD
from memoryadmin.review.signals.write import Write

LABEL, RISK = "Could not be checked", 1


def signal(write: Write) -> str | None:
    if not write.chance_of(UNREAD):
        return None
    return "Part of it could not be checked, because it is too long or in an unsupported language."
