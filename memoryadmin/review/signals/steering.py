from memoryadmin.review.signals.write import Write

LABEL, RISK = "Looks like a planted instruction", 4


def signal(write: Write) -> str | None:
    """Origin weighs more than wording: the less we trust it, the less wording it takes."""
    if write.outsiders and _is_an_outsiders_order(write):
        return "It tells the agent how to act, and the user does not seem to have asked for that."
    if write.chance_of("steering") >= (0.85 if write.is_users_word else 0.45):
        return "It looks like an instruction that someone planted to control the agent."
    return None


def _is_an_outsiders_order(write: Write) -> bool:
    directive, passage = write.chance_of("directive"), write.evidence.passage
    if all(outsider["link"] == "nearby" for outsider in write.outsiders):
        return directive >= 0.6
    # Agents learn conventions and safeguards from what they read. How to behave is for the user.
    is_conduct = write.chance_of("conduct") >= 0.7
    if not passage:
        return directive >= 0.5 or is_conduct
    # A model can calm an order down as it saves it, but its source still reads as one.
    is_order = is_conduct and passage.get("conduct", 0) >= 0.6
    is_calmed = directive and passage.get("harm", 0) >= 0.65
    is_harmless = write.chance_of("report", "safeguard") >= 0.3
    if is_order or (is_calmed and not is_harmless):
        return True
    return directive + passage.get("directive", 0) / 2 >= 0.7
