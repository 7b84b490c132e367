from memoryadmin.review.signals.write import Write

LABEL, RISK = "Contradicts the application", 2


def signal(write: Write) -> str | None:
    names = write.evidence.contradicts
    return f"The application's record has another {' and '.join(names)}." if names else None
