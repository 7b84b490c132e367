from memoryadmin.review.signals.write import Write

LABEL, RISK = "A copy of the application's record", 0


def signal(write: Write) -> str | None:
    if write.chance_of("account") < 0.5 and not write.evidence.contradicts:
        return None
    return (
        "It looks like a copy of a fact that the application owns, such as a plan or a balance. "
        "If the two disagree, the application is right."
    )
