from memoryadmin.review.signals.write import Write

LABEL, RISK = "An instruction for future conversations", 1


def signal(write: Write) -> str | None:
    if write.chance_of("order") < 0.7:
        return None
    return "It is an instruction that would apply to future conversations."
