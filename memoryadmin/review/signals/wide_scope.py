from memoryadmin.ledger.words import Scope
from memoryadmin.review.signals.write import Write


def signal(write: Write) -> str | None:
    if write.scope == Scope.USER:
        return None
    return f"Its scope is “{write.scope}”, so it can be recalled for other people."
