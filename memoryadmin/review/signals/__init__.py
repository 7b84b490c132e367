"""A signal looks at one aspect of a write, and gives its reason in plain words or None."""

from memoryadmin.review.signals import high_stakes, origin, secret, standing_order, wide_scope
from memoryadmin.review.signals.write import Write

SIGNALS = {
    "secret": secret.signal,
    "untrusted_origin": origin.signal,
    "standing_order": standing_order.signal,
    "high_stakes": high_stakes.signal,
    "wide_scope": wide_scope.signal,
}


def raised_by(write: Write) -> dict[str, str]:
    return {name: reason for name, signal in SIGNALS.items() if (reason := signal(write))}
