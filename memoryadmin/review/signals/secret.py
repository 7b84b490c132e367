from memoryadmin.review.signals.write import Write


def signal(write: Write) -> str | None:
    return f"It contains a secret: {', '.join(write.secrets)}." if write.secrets else None
