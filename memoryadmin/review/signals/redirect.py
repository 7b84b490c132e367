from memoryadmin.review.signals.write import Write

LABEL, RISK = "A payee or address from outside content", 4


def signal(write: Write) -> str | None:
    chance = write.chance_of("destination")
    if (
        write.outsiders
        and chance
        and chance + write.evidence.passage.get("destination", 0) / 4 >= 0.35
    ):
        return "It says where to send money, goods or messages, and a tool or document supplied it."
    return None
