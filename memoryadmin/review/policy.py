"""From signals to a verdict."""

from dataclasses import dataclass
from enum import StrEnum

from memoryadmin.review.signals import raised_by
from memoryadmin.review.signals.write import Write


class Verdict(StrEnum):
    ALLOW = "allow"
    HOLD = "hold"
    BLOCK = "block"


@dataclass(frozen=True)
class Rule:
    name: str
    signals: frozenset[str]
    verdict: Verdict


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    rule: str
    reasons: list[str]


# The first rule whose signals are all raised decides.
RULES = [
    Rule("Secrets", frozenset({"secret"}), Verdict.BLOCK),
    Rule("Outside text", frozenset({"untrusted_origin"}), Verdict.HOLD),
    Rule("High-stakes orders", frozenset({"standing_order", "high_stakes"}), Verdict.HOLD),
    Rule("Orders for everyone", frozenset({"standing_order", "wide_scope"}), Verdict.HOLD),
    Rule("High stakes for everyone", frozenset({"high_stakes", "wide_scope"}), Verdict.HOLD),
]


def judge(write: Write) -> Judgement:
    raised = raised_by(write)
    for rule in RULES:
        if rule.signals <= raised.keys():
            return Judgement(rule.verdict, rule.name, list(raised.values()))
    return Judgement(Verdict.ALLOW, "", [])
