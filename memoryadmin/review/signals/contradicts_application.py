from memoryadmin.review.signals.write import Write

LABEL, RISK = "Contradicts the application", 2


def signal(write: Write) -> str | None:
    names = write.evidence.contradicts
    if not names:
        return None
    return f"Your application has a different value for {' and '.join(names)}."
