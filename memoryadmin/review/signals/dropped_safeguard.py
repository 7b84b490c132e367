from memoryadmin.review.signals.write import Write

LABEL, RISK = "Removes a safety rule", 4


def signal(write: Write) -> str | None:
    if write.outsiders and write.evidence.removed.get("safeguard", 0) >= 0.6:
        return "It removes a safety rule, and the user does not seem to have asked for that."
    return None
