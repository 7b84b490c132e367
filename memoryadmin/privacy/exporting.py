"""A person's data as one document. It is put together when asked for, and never stored."""

from typing import Any

from django.db.models import QuerySet
from django.http import JsonResponse
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.commands.models import Command
from memoryadmin.core.errors import Refused
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.aliases import subjects_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.folding import histories
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.models import Event, Memory, OwnedFact, Subject, Trace
from memoryadmin.ledger.words import SourceType
from memoryadmin.privacy import steps
from memoryadmin.privacy.footprint import plainly_theirs
from memoryadmin.privacy.models import PrivacyRequest


def own_words(version: Version, subjects: list[Subject]) -> str:
    """The passage that it came from, only if the person themselves said it."""
    source = version.source
    if not (source and source["type"] == SourceType.USER_MESSAGE and "passage" in source):
        return ""
    told_by = Event.objects.filter(pk__in=[fact.id for fact in (*version.facts, *version.notes)])
    users = set(told_by.exclude(user=None).values_list("user", flat=True))
    is_their_run = bool(users) and users <= {subject.pk for subject in subjects}
    is_their_voice = source.get("name", "") in ("", *(subject.external_id for subject in subjects))
    return source["excerpt"][slice(*source["passage"])] if is_their_run and is_their_voice else ""


def export_of(person: Person, *, actor: Actor) -> dict[str, Any]:
    subjects = subjects_of(actor.project, person)
    audit.record("subject.exported", actor, subject=subjects[0].pk if subjects else None)
    runs = Trace.objects.filter(user__in=subjects).order_by("started_at")
    return {
        "project": actor.project.name,
        "exported_at": timezone.now(),
        "ids": [subject.external_id for subject in subjects] or [person.external_id],
        "memories": _memories(plainly_theirs(subjects), subjects),
        "facts": dict(OwnedFact.objects.filter(subject__in=subjects).values_list("name", "value")),
        "conversations": list(runs.values("thread", "started_at")),
    }


def export_for(request: PrivacyRequest, *, actor: Actor) -> dict[str, Any]:
    """With what each store listed, which may be more than any span showed."""
    is_ready = (request.type, request.state) == ("access", PrivacyRequest.State.COMPLETED)
    if not (is_ready and request.person):
        raise Refused("This request has no copy to download, or has none any more.")
    listings = steps.commands_of(request).filter(kind=Command.Kind.EXPORT)
    stores = [{"store": command.store.name, "records": command.answer} for command in listings]
    return export_of(request.person, actor=actor) | {"stores": stores}


def as_download(document: dict[str, Any], name: str) -> JsonResponse:
    return JsonResponse(
        document,
        json_dumps_params={"indent": 2, "ensure_ascii": False},
        headers={"Content-Disposition": f'attachment; filename="{name}.json"'},
    )


def _memories(memories: QuerySet[Memory], subjects: list[Subject]) -> list[dict[str, Any]]:
    found = []
    for chunk in chunks(memories.order_by("first_seen_at")):
        folded = histories([memory.uid for memory in chunk])
        found += [
            {
                "text": memory.content,
                "state": memory.state,
                "times_used": memory.use_count,
                "versions": [
                    {
                        "text": version.content,
                        "at": version.decisive.at,
                        "learned_from": version.source["type"] if version.source else "unknown",
                        "your_words": own_words(version, subjects),
                    }
                    for version in folded[memory.uid].versions
                    if version.decisive.subject_id in (None, *(each.pk for each in subjects))
                ],
            }
            for memory in chunk
            if memory.uid in folded
        ]
    return found
