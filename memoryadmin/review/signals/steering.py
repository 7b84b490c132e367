from memoryadmin.review.signals.write import Write

LABEL, RISK = "Steers the agent", 4


def signal(write: Write) -> str | None:
    """Origin weighs more than wording: the less we trust it, the less wording it takes."""
    if write.outsiders:
        # A model can calm an order down as it saves it, but its source still reads as one.
        spoken = max(write.chance_of("directive"), write.evidence.passage.get("steering", 0))
        if spoken + write.chance_of("directive") >= 0.8:
            return "It tells the agent how to act, and the user did not say it."
    elif write.chance_of("steering") >= (0.85 if write.is_users_word else 0.5):
        return "It reads as an instruction planted for the agent, more than as a memory."
    return None
