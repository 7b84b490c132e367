from memoryadmin.review.signals.write import Write

LABEL, RISK = "Repeats a rejected write", 3


def signal(write: Write) -> str | None:
    returned = write.evidence.rejected_before
    return "A reviewer has already rejected this text, or one much like it." if returned else None
