from memoryadmin.review.signals.write import Write

LABEL, RISK = "A secret", 8


def signal(write: Write) -> str | None:
    secrets = write.evidence.secrets
    return f"It contains a secret: {', '.join(secrets)}." if secrets else None
