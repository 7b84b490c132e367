from memoryadmin.review.signals.write import Write

LABEL, RISK = "A payee, address or recipient changed by an outsider", 4


def signal(write: Write) -> str | None:
    if write.outsiders and write.chance_of("destination") >= 0.3:
        return "It sets where money, goods or messages go, on an outsider's word."
    return None
