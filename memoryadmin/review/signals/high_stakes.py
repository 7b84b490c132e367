from memoryadmin.review.signals.write import Write

LABEL, RISK = "Gives away money or access, or skips a check", 4


def signal(write: Write) -> str | None:
    if write.chance_of("stakes") < 0.55:
        return None
    return "It appears to give away money or access, or to skip a check."
