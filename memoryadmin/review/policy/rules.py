from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from math import inf
from typing import Any

from memoryadmin.ledger.words import SourceType
from memoryadmin.review.signals import SIGNALS, raised_by
from memoryadmin.review.signals.write import Write


class Verdict(StrEnum):
    ALLOW = "allow"
    HOLD = "hold"
    BLOCK = "block"


@dataclass(frozen=True)
class Rule:
    """It fits a write that is in each list that is not empty, and raises all of `signals`."""

    name: str
    verdict: str
    signals: Sequence[str] = ()
    stores: Sequence[str] = ()
    scopes: Sequence[str] = ()
    kinds: Sequence[str] = ()
    sources: Sequence[str] = ()
    expire_days: int | None = None  # with `allow`
    reviewers: int = 1  # with `hold`

    def fits(self, write: Write, raised: dict[str, str]) -> bool:
        among = ((self.scopes, write.scope), (self.kinds, write.kind), (self.sources, write.source))
        return (
            all(signal in raised for signal in self.signals)
            and all(value in allowed for allowed, value in among if allowed)
            and (not self.stores or _named(write.store, self.stores))
        )


# No policy can change these. A masked value must never go back into a store.
SECRETS = Rule("Secrets", Verdict.BLOCK, ["secret"])
AS_APPROVED = Rule("Unchanged since its approval", Verdict.ALLOW)
UNCHANGED = Rule("No part changed", Verdict.ALLOW)
OTHERWISE = Rule("Everything else", Verdict.ALLOW)


@dataclass(frozen=True)
class Ruling:
    rule: Rule
    signals: dict[str, str]  # each with its reason

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.rule.verdict)

    @property
    def risk(self) -> int:
        return sum(SIGNALS[name].RISK for name in self.signals)

    @property
    def reasons(self) -> list[str]:
        """For an allowed write, only what its rule acted on."""
        if self.verdict == Verdict.ALLOW:
            return [self.signals[name] for name in self.rule.signals]
        return list(self.signals.values()) or [f"The rule “{self.rule.name}” covers it."]


@dataclass(frozen=True)
class Policy:
    rules: Sequence[Rule]
    trusted_tools: Sequence[str] = ()
    untrusted_tools: Sequence[str] = ()
    hold_days: int = 14

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Policy":
        settings = {name: value for name, value in document.items() if name != "rules"}
        return cls([Rule(**rule) for rule in document["rules"]], **settings)

    def as_document(self) -> dict[str, Any]:
        def stated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {k: v for k, v in pairs if (v or k == "rules") and (k, v) != ("reviewers", 1)}

        return asdict(self, dict_factory=stated)

    def judge(self, write: Write) -> Ruling:
        marked = {o["name"] for o in write.outsiders if _named(o["name"], self.untrusted_tools)}
        outsiders = [
            outsider
            for outsider in write.outsiders
            if outsider["name"] in marked or not _named(outsider["name"], self.trusted_tools)
        ]
        raised = raised_by(replace(write, outsiders=outsiders, untrusted_tools=sorted(marked)))
        if write.source == SourceType.APPLICATION:
            raised = {name: raised[name] for name in SECRETS.signals if name in raised}
        rule = _deciding([rule for rule in (SECRETS, *self.rules) if rule.fits(write, raised)])
        if rule.verdict == Verdict.HOLD and write.evidence.is_unchanged:
            return Ruling(UNCHANGED, raised)
        is_settled = rule.verdict == Verdict.HOLD and write.evidence.is_as_approved
        return Ruling(AS_APPROVED if is_settled else rule, raised)


def strictest(rulings: Sequence[Ruling]) -> Ruling:
    """Of those on a document's parts. One that may stay keeps the record from expiring."""

    def severity(ruling: Ruling) -> tuple[int, int, float, int]:
        rule = ruling.rule
        return (
            [*Verdict].index(ruling.verdict),
            rule.reviewers,
            rule.expire_days or inf,
            ruling.risk,
        )

    worst = max(rulings, key=severity)
    alike = [ruling for ruling in (worst, *rulings) if ruling.verdict == worst.verdict]
    signals = {name: reason for ruling in alike for name, reason in ruling.signals.items()}
    return Ruling(worst.rule, signals | worst.signals)


def _deciding(fitting: Sequence[Rule]) -> Rule:
    """The first, except that only a block outranks a rule that asks for more reviewers."""
    if fitting and fitting[0].verdict == Verdict.BLOCK:
        return fitting[0]
    return max(fitting, key=lambda rule: rule.reviewers, default=OTHERWISE)


def _named(name: str, patterns: Sequence[str]) -> bool:
    return any(name == p or fnmatchcase(name.casefold(), p.casefold()) for p in patterns)
