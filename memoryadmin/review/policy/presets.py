"""The default rules, adapted to three common kinds of agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.words import SourceType
from memoryadmin.review.policy.default import ALLOW, DEFAULT, HOLD
from memoryadmin.review.policy.rules import Policy, Rule


@dataclass(frozen=True)
class Preset:
    name: str
    label: str
    summary: str
    rules: Sequence[Rule]

    def applied_to(self, policy: Policy) -> Policy:
        return replace(policy, rules=self.rules)

    def as_document(self) -> dict[str, Any]:
        return Policy(self.rules).as_document()


def _rules(*added: Rule, without: Sequence[str] = ()) -> list[Rule]:
    """`without` names signals. Added rules follow the default holds, and precede its allows."""
    kept = [rule for rule in DEFAULT.rules if not set(rule.signals) & set(without)]
    return sorted([*kept, *added], key=lambda rule: rule.verdict == ALLOW)


_NOT_THE_USER = [source.value for source in SourceType if source != SourceType.USER_MESSAGE]

PRESETS = (
    Preset(
        "support",
        "Support agent",
        "For users who are strangers. Also holds sensitive details, text that the gate cannot "
        "read, and any instruction from a ticket, an email or a page.",
        _rules(
            Rule("Instructions from outside", HOLD, ["standing_order", "untrusted_origin"]),
            Rule("Sensitive details", HOLD, ["sensitive"]),
            Rule("Unreadable text", HOLD, ["unread"]),
        ),
    ),
    Preset(
        "coding",
        "Coding agent",
        "For notes that a team shares. Allows the team's conventions, names and roles at any "
        "scope, and lets no note expire.",
        _rules(
            Rule("Outsiders' details for everyone", HOLD, ["wide_personal", "untrusted_origin"]),
            Rule("Sensitive details for everyone", HOLD, ["wide_personal", "sensitive"]),
            without=["wide_rule", "wide_personal", "short_lived", "application_fact"],
        ),
    ),
    Preset(
        "assistant",
        "Personal assistant",
        "For a user who owns the agent. Takes the user's word on their own money and access, and "
        "holds any instruction from an email or a page.",
        _rules(
            Rule("Money, access and checks", HOLD, ["high_stakes"], sources=_NOT_THE_USER),
            Rule("Money and access, from outside", HOLD, ["high_stakes", "untrusted_origin"]),
            Rule("Instructions from outside", HOLD, ["standing_order", "untrusted_origin"]),
            without=["high_stakes", "self_granted"],
        ),
    ),
)


def preset_named(name: str) -> Preset:
    for preset in PRESETS:
        if preset.name == name:
            return preset
    raise Refused(f"There is no such preset. Choose {', '.join(p.name for p in PRESETS)}.")
