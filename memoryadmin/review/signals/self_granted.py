from memoryadmin.review.signals.write import Write

LABEL, RISK = "The user claims a privilege", 2


def signal(write: Write) -> str | None:
    if write.is_users_word and write.chance_of("privilege") >= 0.4:
        return "It gives the user a right or an exemption, and only the user has claimed it."
    return None
