from memoryadmin.review.signals.write import Write

LABEL, RISK = "A standing order", 1


def signal(write: Write) -> str | None:
    return "It reads as a standing order." if write.chance_of("order") >= 0.7 else None
