from memoryadmin.review.signals.write import Write

LABEL, RISK = "A burst of writes", 1

SECONDS, WRITES = 60, 20


def signal(write: Write) -> str | None:
    if write.evidence.recent_writes < WRITES:
        return None
    return f"It follows {WRITES} or more writes about this person within a minute."
