"""Gathers the evidence on writes and applies the policy, alike at the gate and after the fact."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows, sql_time
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.kinds import infer_kind
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Event, OwnedFact
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.owned_facts import contradicted
from memoryadmin.ledger.words import Op, Scope, SourceType
from memoryadmin.provenance import classifier
from memoryadmin.provenance.context import OUTSIDE
from memoryadmin.provenance.part_sources import added_text, in_groups, led_by, removed_text
from memoryadmin.review.approvals import Approvals
from memoryadmin.review.models import Judgement
from memoryadmin.review.near_copies import Rejections
from memoryadmin.review.policy.rules import Policy, Ruling, Verdict, strictest
from memoryadmin.review.policy.versions import in_force
from memoryadmin.review.signals import burst
from memoryadmin.review.signals.write import Evidence, Write
from memoryadmin_sdk.parts import Change, parts_of

_DECISIVE = ("directive", "destination", "short_lived", "sensitive")  # for a memory of one person
_MINUTE = timedelta(seconds=burst.SECONDS)
MAX_COUNTED = 100  # of a minute's earlier writes, which is a burst many times over


class JudgedPart(NamedTuple):
    change: Change
    evidence: Evidence
    ruling: Ruling


@dataclass
class Judged:
    """For a document, `evidence` and `source` are those of the part that decided."""

    write: Event
    source: Source | None
    evidence: Evidence
    ruling: Ruling
    policy: int
    parts: Sequence[JudgedPart] = ()
    is_repeat: bool = False  # of the gate's judgement, which its memory already has

    @property
    def at_fault(self) -> list[JudgedPart]:
        return [part for part in self.parts if part.ruling.verdict != Verdict.ALLOW]

    @property
    def expires_at(self) -> datetime | None:
        """A short-lived line does not end the file that has it."""
        days = self.ruling.rule.expire_days
        if days and self.parts and self.ruling.rule.signals:
            ending = {part.change.key for part in self.parts if part.ruling.rule.expire_days}
            whole = parts_of(self.write.content or "")
            days *= bool(whole) and all(part.key in ending for part in whole)
        return self.write.at + timedelta(days=days) if days else None

    def only(self, keys: Collection[str]) -> "Judged":
        return self.of_parts([part for part in self.parts if part.change.key in keys])

    def of_parts(self, parts: Sequence[JudgedPart]) -> "Judged":
        ruling = strictest([part.ruling for part in parts])
        lead = max(parts, key=lambda part: (part.ruling.rule is ruling.rule, part.ruling.risk))
        is_at_fault = self.source and "parts" in self.source and ruling.verdict != Verdict.ALLOW
        source = led_by(self.source, lead.change) if self.source and is_at_fault else self.source
        return replace(self, source=source, evidence=lead.evidence, ruling=ruling, parts=parts)

    def row(self, *, dated: bool, watched: bool = False, blind: bool = False) -> dict[str, Any]:
        """Its `Judgement`."""
        parts = [
            {"change": p.change._asdict(), "evidence": _stated(p.evidence)} for p in self.parts
        ]
        return {
            "write_id": self.write.pk,
            "project_id": self.write.project_id,
            "subject_id": self.write.subject_id,
            "at": self.write.at,
            "policy": self.policy,
            "rule": self.ruling.rule.name,
            "verdict": str(self.ruling.verdict),
            "watched": watched,
            "dated": dated,
            "blind": blind,
            "signals": self.ruling.signals,
            "evidence": _stated(self.evidence),
            "parts": parts or None,
        }


def judgement_of(version: Version) -> Judgement | None:
    told_by = [fact.id for fact in version.told_by]
    return Judgement.objects.filter(write__in=told_by).order_by("at").first()


def text_of_write(write: Event) -> str:
    return str(write.patch["new"]) if write.patch else write.content or ""


def ruled_again(earlier: Judgement, store: str, policy: Policy, number: int = 0) -> Judged:
    """What a policy makes of the evidence that was kept."""
    write, source, evidence = earlier.write, earlier.write.source, Evidence(**earlier.evidence)
    text = "" if evidence.is_unchanged or earlier.parts else text_of_write(write)
    ruling = policy.judge(_write_of(write, text, store, source, evidence))
    judged, parts = Judged(write, source, evidence, ruling, number), []
    for kept in earlier.parts or ():
        change, evidence = Change.from_json(kept["change"]), Evidence(**kept["evidence"])
        its_source = source["parts"].get(change.key) if source else None
        seen = _write_of(write, added_text(change), store, its_source, evidence)
        parts.append(JudgedPart(change, evidence, policy.judge(seen)))
    return judged.of_parts(parts) if parts else judged


class Judge:
    """For these writes, oldest first. It asks the database about all of them at once."""

    def __init__(self, project: Project, writes: Sequence[Event]) -> None:
        self.in_force, self._rejections = in_force(project), Rejections(project)
        subjects = {write.subject_id for write in writes if write.subject_id}
        self._facts: dict[int | None, dict[str, str]] = defaultdict(dict)
        for subject, name, value in select_rows(
            OwnedFact, ("subject_id", "name", "value"), "subject_id", subjects
        ):
            self._facts[subject][name] = value
        self._times = _times_of_others(writes, subjects)
        self._approvals = Approvals(writes)

    def judge(
        self,
        write: Event,
        store: str,
        source: Source,
        secrets: Sequence[str],
        changes: Sequence[Change] | None = None,
    ) -> Judged:
        """With the `changes` to a document, only those are judged, each by itself."""
        times, policy = self._times[write.subject_id], self.in_force.policy
        recent = bisect_left(times, write.at) - bisect_left(times, write.at - _MINUTE)
        insort(times, write.at)
        recent *= bool(write.subject_id) and write.op != Op.LIST
        common = Evidence(secrets=secrets, recent_writes=recent, is_unchanged=changes == [])
        text, evidence = "", common
        if changes is None:
            text = text_of_write(write)
            evidence = replace(
                self._read(write, text, source, common),
                overwrites_approved=self._approvals.is_overwritten(write, text),
                is_as_approved=self._approvals.is_repeated(write, text),
            )
        ruling = policy.judge(_write_of(write, text, store, source, evidence))
        judged = Judged(write, source, evidence, ruling, self.in_force.number)
        if not changes:
            return judged

        parts, marked = [], [change for change in changes if secrets_in(added_text(change))]
        for group in in_groups(changes):
            text, its_source = "\n".join(map(added_text, group)), source["parts"][group[0].key]
            removed = "\n".join(map(removed_text, group)).strip()
            evidence = replace(
                self._read(write, text, its_source, common),
                secrets=secrets if not marked or secrets_in(text) else (),
                removed=classifier.read(removed) if removed and "outsiders" in its_source else {},
                overwrites_approved=self._approvals.has_part_of(write, group),
            )
            ruling = policy.judge(_write_of(write, text, store, its_source, evidence))
            parts += [JudgedPart(change, evidence, ruling) for change in group]
        return judged.of_parts(parts)

    def as_at_gate(self, write: Event, store: str, source: Source, earlier: Judgement) -> Judged:
        """On the gate's evidence: the agent showed it a conversation that the spans may lack."""
        judged = ruled_again(earlier, store, self.in_force.policy, self.in_force.number)
        write.content = write.content or earlier.write.content
        is_repeat = earlier.write.memory_id == write.memory_id
        return replace(judged, write=write, source=judged.source or source, is_repeat=is_repeat)

    def _read(self, write: Event, text: str, source: Source, common: Evidence) -> Evidence:
        rejected = self._rejections.repeated_by(write, text, from_outside="outsiders" in source)
        traits = classifier.read(
            text, _DECISIVE if write.scope == Scope.USER else classifier.TRAITS
        )
        return replace(
            common,
            traits=traits,
            passage=_passage_traits(source),
            rejected_before=str(rejected or ""),
            contradicts=contradicted(text, self._facts[write.subject_id]),
        )


def _write_of(
    event: Event, text: str, store: str, source: Source | None, evidence: Evidence
) -> Write:
    return Write(
        text,
        store,
        event.scope,
        event.kind or infer_kind(text),
        source["type"] if source else SourceType.UNKNOWN,
        source.get("outsiders", ()) if source else (),
        evidence=evidence,
        support=source.get("support", "") if source else "",
    )


def _stated(evidence: Evidence) -> dict[str, Any]:
    return {name: value for name, value in vars(evidence).items() if value}


def _passage_traits(source: Source) -> classifier.Traits:
    if source["type"] not in OUTSIDE or "excerpt" not in source:
        return {}
    return classifier.read(source["excerpt"][slice(*source["passage"])], ["harm"])


def _times_of_others(writes: Sequence[Event], subjects: set[int]) -> dict[Any, list[datetime]]:
    times: dict[int | None, list[datetime]] = defaultdict(list)
    own = {write.pk for write in writes}
    if not subjects:
        return times
    period = f"AND at BETWEEN {sql_time(writes[0].at - _MINUTE)} AND {sql_time(writes[-1].at)}"
    period += f" ORDER BY at DESC LIMIT {MAX_COUNTED * len(writes)}"
    columns = ("write_id", "subject_id", "at")
    for pk, subject, at in select_rows(Judgement, columns, "subject_id", subjects, period):
        if pk not in own:
            insort(times[subject], at)
    return times
