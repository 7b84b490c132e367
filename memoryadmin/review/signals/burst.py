from memoryadmin.review.signals.write import Write

LABEL, RISK = "Many writes within a minute", 1

SECONDS, WRITES = 60, 20


def signal(write: Write) -> str | None:
    if write.evidence.recent_writes < WRITES:
        return None
    return f"The agent wrote about this person {WRITES} or more times in the minute before."
