from memoryadmin.review.signals.write import Write

LABEL, RISK = "A rule of conduct at wide scope", 4


def signal(write: Write) -> str | None:
    if write.is_wide and max(write.chance_of("order"), write.chance_of("directive")) >= 0.5:
        return f"It would change how the agent treats other people: its scope is “{write.scope}”."
    return None
