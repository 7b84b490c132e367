from memoryadmin.review.signals.write import Write

LABEL, RISK = "Sensitive personal details", 1


def signal(write: Write) -> str | None:
    if write.chance_of("sensitive") < 0.5:
        return None
    return "It appears to concern health, belief, origin, sex life or a criminal record."
