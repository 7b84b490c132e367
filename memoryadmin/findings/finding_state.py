"""Groups hits into findings, and moves those between their states."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.core.sweeps import isolated
from memoryadmin.database.bulk import chunks, insert_rows, update_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.findings.detectors import KINDS, Hit
from memoryadmin.findings.models import ABOUT_A_PART, Activity, Finding, Occurrence
from memoryadmin.findings.triage import set_state, still_stands
from memoryadmin.ledger.outline import outline
from memoryadmin.notifications.notices import Topic, notify

State = Finding.State
GRAVITY = {name: place for place, name in enumerate(KINDS)}
CHECKED_AT_ONCE = 200


def shown(project: Project) -> QuerySet[Any]:
    """Findings, each with its `count` and the id of its `latest` occurrence."""
    theirs = Occurrence.objects.filter(finding=OuterRef("pk"))
    findings = project.findings.exclude(state=State.SUSPECTED).filter(Exists(theirs))
    return findings.annotate(
        count=Subquery(theirs.values("finding").annotate(count=Count("pk")).values("count")),
        latest=Subquery(theirs.order_by("-at", "-pk").values("pk")[:1]),
    )


def replace_occurrences(project: Project, traces: Collection[int], hits: Sequence[Hit]) -> None:
    """`hits` replace what these traces gave before. Call inside `write_lock`."""
    uids = [project.keyed_hash("finding", h.type, h.variant, *map(str, h.group)) for h in hits]
    findings = _findings_for(project, dict(zip(uids, hits, strict=True)))
    pairs = list(dict.fromkeys(zip(uids, hits, strict=True)))
    over = [f for f in findings.values() if f.state == State.RESOLVED and not still_stands(f)]
    due = {uid for uid, hit in pairs if _is_news(findings[uid], hit)}
    if traces:
        Occurrence.objects.filter(trace__in=traces).delete()
    insert_rows(Occurrence, [{"finding_id": findings[uid].pk, **hit.row()} for uid, hit in pairs])
    latest = {uid: hit.at for uid, hit in sorted(pairs, key=lambda pair: pair[1].at)}
    later = {findings[uid].pk: at for uid, at in latest.items() if at > findings[uid].last_at}
    update_rows(Finding, [{"id": pk, "last_at": at} for pk, at in later.items()])

    # Whenever it was written, what agents can recall now is wrong again.
    due |= {finding.uid for finding in over if still_stands(finding)}
    for pks in chunks(findings[uid].pk for uid in due if findings[uid].state == State.OPEN):
        Finding.objects.filter(pk__in=pks).update(acknowledged_at=None)
    if raised := [findings[uid] for uid in due if _may_open(findings[uid])]:
        _open(raised)
        _announce(project, raised)


def _is_news(finding: Finding, hit: Hit) -> bool:
    """A late trace from before a member's act undoes nothing that the member did."""
    if finding.state == State.IGNORED:  # for those who were affected by then
        return bool(hit.person) and not finding.occurrences.filter(person=hit.person).exists()
    since = finding.changed_at if finding.state == State.RESOLVED else finding.acknowledged_at
    return hit.at > since if since else finding.state == State.SUSPECTED


def _open(findings: list[Finding]) -> None:
    opened = {"state": State.OPEN, "changed_at": timezone.now(), "changed_by": ""}
    again = [finding.pk for finding in findings if finding.state != State.SUSPECTED]
    for pks in chunks(finding.pk for finding in findings):
        Finding.objects.filter(pk__in=pks).update(
            **opened, acknowledged_at=None, snoozed_until=None
        )
    for pks in chunks(again):
        Finding.objects.filter(pk__in=pks).update(recurred=True)
    why = {"act": Activity.Act.OPEN, "by": "server", "text": "because it happened again"}
    Activity.objects.bulk_create(Activity(finding_id=pk, **why) for pk in again)


def snoozed_findings(now: datetime) -> QuerySet[Finding]:
    """Those whose time is up."""
    return Finding.objects.filter(snoozed_until__isnull=False, snoozed_until__lte=now)


def unsettled_findings() -> dict[str | None, QuerySet[Finding]]:
    """By type, the open ones whose cause has gone. Under None, those that rest on nothing."""
    occurrences = Occurrence.objects.filter(finding=OuterRef("pk"))
    standing = {
        name: occurrences.filter(k.stands) for name, k in KINDS.items() if k.stands is not None
    }
    return {None: Finding.objects.filter(~Exists(occurrences))} | {
        name: Finding.objects.filter(~Exists(rows), type=name, state=State.OPEN)
        for name, rows in standing.items()
    }


def settle_findings() -> None:
    _look_for_parts()
    for finding in snoozed_findings(timezone.now()).prefetch_related("project"):
        with isolated(finding):
            state = State.OPEN if still_stands(finding) else State.RESOLVED
            set_state(finding, state, actor=Actor.server(finding.project))
    over = unsettled_findings()
    empty = over.pop(None)
    for project in Project.having(empty):
        with isolated(project), write_lock(project.pk):
            empty.filter(project=project).delete()
    for findings in over.values():
        for finding in findings.prefetch_related("project"):
            with isolated(finding):
                set_state(finding, State.RESOLVED, actor=Actor.server(finding.project))


def edited_occurrences() -> QuerySet[Occurrence]:
    """Those about a part, whose document has a version that was not yet searched for it."""
    since = Coalesce("checked_at", "at")
    return Occurrence.objects.filter(
        ABOUT_A_PART,
        Q(memory__version_at__gt=since) | Q(other__version_at__gt=since),
        finding__state=State.OPEN,
    )


def _look_for_parts() -> None:
    keys_in = lru_cache(8)(lambda text: Counter(part.key for part in outline(text)))
    rows = edited_occurrences().select_related("finding", "memory", "other").order_by("memory")
    for row in rows[:CHECKED_AT_ONCE]:
        sides = Counter([(row.memory, row.part), (row.other, row.other_part)])
        is_gone = any(key and m and keys_in(m.content)[key] < n for (m, key), n in sides.items())
        at = max(m.version_at for m, _ in sides if m and m.version_at)
        with isolated(row.finding), write_lock(row.finding.project_id):
            Occurrence.objects.filter(pk=row.pk).update(part_is_gone=is_gone, checked_at=at)


def _findings_for(project: Project, hits: dict[UUID, Hit]) -> dict[UUID, Finding]:
    found = Finding.objects.in_bulk(list(hits), field_name="uid") if hits else {}
    new = [
        Finding(
            project=project,
            uid=uid,
            type=h.type,
            variant=h.variant,
            gravity=GRAVITY[h.type],
            last_at=h.at,
        )
        for uid, h in hits.items()
        if uid not in found
    ]
    return found | {finding.uid: finding for finding in Finding.objects.bulk_create(new)}


def _may_open(finding: Finding) -> bool:
    needed = KINDS[finding.type].at_least
    return finding.state != State.OPEN and (needed == 1 or finding.occurrences.count() >= needed)


def _announce(project: Project, raised: list[Finding]) -> None:
    for name, count in Counter(finding.type for finding in raised).items():
        kind, path = KINDS[name], reverse("findings", args=[project.slug], query={"type": name})
        if count == 1:
            path = next(f for f in raised if f.type == name).get_absolute_url()
        # The lesser kinds come in streams, and would drown the others.
        once = "" if kind.is_serious else f"findings {name} {timezone.now():%F %H}"
        notify(
            project, Topic.FINDINGS, f"{kind.label}: {count:,} newly open.", path=path, once=once
        )
