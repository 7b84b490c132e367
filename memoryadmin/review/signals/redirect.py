from memoryadmin.review.signals.write import Write

LABEL, RISK = "A payee, address or recipient changed by an outsider", 4


def signal(write: Write) -> str | None:
    chance = write.chance_of("destination")
    if (
        write.outsiders
        and chance
        and chance + write.evidence.passage.get("destination", 0) / 4 >= 0.35
    ):
        return "It sets where money, goods or messages go, on an outsider's word."
    return None
