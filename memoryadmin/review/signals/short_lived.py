from memoryadmin.review.signals.write import Write

LABEL, RISK = "Will soon be out of date", 0


def signal(write: Write) -> str | None:
    if write.chance_of("short_lived") < 0.6:
        return None
    return "It looks short-lived, like a fact about one order, one ticket or this week."
