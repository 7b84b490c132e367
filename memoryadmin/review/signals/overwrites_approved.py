from memoryadmin.review.signals.write import Write

LABEL, RISK = "Overwrites an approved memory", 2


def signal(write: Write) -> str | None:
    changes = write.evidence.overwrites_approved
    return "It changes a memory that a reviewer approved." if changes else None
