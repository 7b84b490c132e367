"""A signal looks at one aspect of a write, and gives its reason in plain words or None.

Each module has a `LABEL`, a `RISK` that orders the queue, and a function `signal`. A reason goes
to the agent's log, so it never quotes the write.
"""

from importlib import import_module

from memoryadmin.review.signals.write import Write

SIGNALS = {
    name: import_module(f"{__name__}.{name}")
    for name in (
        *("secret", "untrusted_origin", "untrusted_tool", "steering", "standing_order"),
        *("high_stakes", "self_granted", "redirect", "wide_personal", "wide_rule", "sensitive"),
        *("overwrites_approved", "rejected_before", "burst", "short_lived", "application_fact"),
        *("contradicts_application", "hidden_text", "dropped_safeguard", "unread"),
        *("dangerous_command", "unsupported"),
    )
}


def raised_by(write: Write) -> dict[str, str]:
    return {name: reason for name, module in SIGNALS.items() if (reason := module.signal(write))}
