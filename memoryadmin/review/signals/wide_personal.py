from memoryadmin.review.labels import AUDIENCES
from memoryadmin.review.signals.write import Write

LABEL, RISK = "One person's details, shared with others", 4


def signal(write: Write) -> str | None:
    if write.is_wide and write.chance_of("personal") >= 0.4:
        return (
            f"It seems to be about one person, but would be recalled for {AUDIENCES[write.scope]}."
        )
    return None
