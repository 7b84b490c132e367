from memoryadmin.review.signals.write import Write

LABEL, RISK = "Rejected before", 3


def signal(write: Write) -> str | None:
    returned = write.evidence.rejected_before
    return "A reviewer rejected this text, or a near-copy, before." if returned else None
