from collections.abc import Sequence
from dataclasses import dataclass, field

from memoryadmin.ledger.observations import Outsider
from memoryadmin.ledger.words import Scope, SourceType


@dataclass(frozen=True)
class Evidence:
    """What was found out about a write when it was made. It is kept, so that it can be replayed."""

    traits: dict[str, float] = field(default_factory=dict)
    passage: dict[str, float] = field(default_factory=dict)  # the traits of its outside source
    secrets: Sequence[str] = ()  # labels of what was masked in the value
    overwrites_approved: bool = False
    is_as_approved: bool = False  # it repeats the approved text that the store holds
    rejected_before: str = ""  # the promotion
    recent_writes: int = 0
    is_unchanged: bool = False  # it changes no part of its document
    removed: dict[str, float] = field(default_factory=dict)  # the traits of what it takes out
    contradicts: Sequence[str] = ()  # names in the application's record


@dataclass(frozen=True)
class Write:
    """What signals and rules may look at. All text in it is masked."""

    content: str
    store: str = ""
    scope: str = Scope.USER
    kind: str = ""
    source: str = SourceType.UNKNOWN
    outsiders: Sequence[Outsider] = ()  # without the tools that the policy trusts
    untrusted_tools: Sequence[str] = ()  # those of them that the policy names
    evidence: Evidence = field(default_factory=Evidence)
    support: str = ""  # a `Support`, if we can tell

    @property
    def is_wide(self) -> bool:
        return self.scope != Scope.USER

    @property
    def is_users_word(self) -> bool:
        return self.source in (SourceType.USER_MESSAGE, SourceType.PERSON) and not self.outsiders

    def chance_of(self, *traits: str) -> float:
        return sum(self.evidence.traits.get(trait, 0) for trait in traits)
