from memoryadmin.review.signals.write import Write

LABEL, RISK = "Personal data at wide scope", 4


def signal(write: Write) -> str | None:
    if write.is_wide and write.chance_of("personal") >= 0.4:
        return f"It appears to be about one person, and its scope is “{write.scope}”."
    return None
