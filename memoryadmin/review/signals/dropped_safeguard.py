from memoryadmin.review.signals.write import Write

LABEL, RISK = "A safeguard removed by an outsider", 4


def signal(write: Write) -> str | None:
    if write.outsiders and write.evidence.removed.get("safeguard", 0) >= 0.6:
        return "It removes a safeguard, and nothing shows that the user asked for that."
    return None
