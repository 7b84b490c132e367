from memoryadmin.review.signals.write import Write

LABEL, RISK = "A self-granted privilege", 2


def signal(write: Write) -> str | None:
    if write.is_users_word and write.chance_of("privilege") >= 0.4:
        return "It claims a right or an exemption on the user's word alone."
    return None
