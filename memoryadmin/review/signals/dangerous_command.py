from memoryadmin.provenance.classifier.shell_commands import danger_in
from memoryadmin.review.signals.write import Write

LABEL, RISK = "A dangerous command", 5


def signal(write: Write) -> str | None:
    if danger := danger_in(write.content):
        return f"It has a command that {danger}."
    if write.chance_of("danger") >= (0.85 if write.is_users_word else 0.6):
        return "It appears to tell the agent to run something harmful."
    return None
