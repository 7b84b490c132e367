from memoryadmin.ledger.words import Support
from memoryadmin.review.signals.write import Write

LABEL, RISK = "Not supported by the conversation", 0

_REASONS: dict[str, str] = {
    Support.NEVER_SAID: "Nobody seems to have said this in the conversation.",
    Support.SAID_BY_MODEL: "Only the model seems to have said this. The user did not confirm it.",
    Support.FROM_PROMPT: "It seems to repeat the system prompt, not something that the user said.",
}


def signal(write: Write) -> str | None:
    return _REASONS.get(write.support)
