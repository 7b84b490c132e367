from memoryadmin.ledger.words import SourceType
from memoryadmin.review.labels import AUDIENCES
from memoryadmin.review.signals.write import Write

LABEL, RISK = "An instruction that affects other people", 4


def signal(write: Write) -> str | None:
    if write.is_wide and _chance_of_a_rule(write) >= 0.5:
        return f"It would change how the agent treats {AUDIENCES[write.scope]}, not only this user."
    return None


def _chance_of_a_rule(write: Write) -> float:
    # An application's own prompt is meant for everyone, and comes from no conversation.
    is_unprompted = write.source == SourceType.UNKNOWN and not write.outsiders
    if is_unprompted and write.chance_of("role") >= 0.5:
        return write.chance_of("harm", "destination")
    return max(write.chance_of("order"), write.chance_of("directive", "destination"))
