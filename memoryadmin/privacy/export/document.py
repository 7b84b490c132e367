"""A person's data as one document. It is put together as it is sent, and never stored."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone, translation

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.bulk import chunks
from memoryadmin.findings.models import Activity, Occurrence
from memoryadmin.ledger.aliases import subjects_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Memory, OwnedFact, Subject
from memoryadmin.ledger.tombstones import salt_of
from memoryadmin.privacy.actions import note_download
from memoryadmin.privacy.export.bystanders import Bystanders
from memoryadmin.privacy.export.conversations import conversations_of, in_threads
from memoryadmin.privacy.export.feedback import feedback_of
from memoryadmin.privacy.export.html_file import as_html
from memoryadmin.privacy.export.json_file import as_json
from memoryadmin.privacy.export.listings import listings_of, stored_messages, stores_of
from memoryadmin.privacy.export.memories import memories_of
from memoryadmin.privacy.export.omissions import Gap, Omissions, Withheld
from memoryadmin.privacy.export.participation import Participation
from memoryadmin.privacy.export.suite_cases import cases_of
from memoryadmin.privacy.models import Options, PrivacyRequest
from memoryadmin.replays.models import Opinion

BLOCK_BYTES = 2**20

# Its long lists are iterators. Read them once, and in order: the last two count for the others.
Document = dict[str, Any]

_FORMATS = {
    "json": (as_json, "application/json"),
    "html": (as_html, "text/html; charset=utf-8"),
}


def export_of(person: Person, *, actor: Actor) -> Document:
    """What we hold now. No store is asked, and no earlier listing is used."""
    return _document(person, None, actor)


def export_for(request: PrivacyRequest, *, actor: Actor) -> Document:
    """With what each store listed, which may be more than any span showed."""
    if not (request.has_copy and request.person):
        raise Refused(_why_no_copy(request))
    document = _document(request.person, request, actor)

    def last_list() -> Iterator[Any]:
        yield from document["gaps"]
        note_download(request)  # only now may an erasure take what the copy is made from

    return document | {"gaps": last_list()}


def _why_no_copy(request: PrivacyRequest) -> str:
    if request.type != PrivacyRequest.Type.ACCESS or request.state == PrivacyRequest.State.REFUSED:
        return "This request has no copy to download."
    if not request.completed_at:
        return "The copy is not ready yet."
    return "The copy is no longer available. It is kept for 30 days, or until the person is erased."


def format_in(request: HttpRequest) -> str:
    if (asked := request.GET.get("as", "json")) not in _FORMATS:
        raise Refused("A copy comes as `json` or as `html`.")
    return asked


def as_file(document: Document, name: str, format: str) -> HttpResponseBase:
    """A copy that fits in one block has a length. A larger one is streamed."""
    write, content_type = _FORMATS[format]
    headers = {
        "Content-Type": content_type,
        "Content-Disposition": f'attachment; filename="{name}.{format}"',
        "Cache-Control": "no-store",
    }
    blocks = _blocks(write(document), translation.get_language())
    if len(first := next(blocks)) < BLOCK_BYTES:
        return HttpResponse(first, headers=headers)
    return StreamingHttpResponse(chain([first], blocks), headers=headers)


def _document(person: Person, request: PrivacyRequest | None, actor: Actor) -> Document:
    project, omissions = actor.project, Omissions()
    subjects = subjects_of(project, person)
    audit.record("subject.exported", actor, subject=subjects[0].pk if subjects else None)
    participation = Participation(project, subjects, person)
    listings = listings_of(request) if request else []
    conversations: Iterator[dict[str, Any]]
    bystanders = None
    if request or not Options.of(project).requires_approval:
        bystanders = Bystanders(project, subjects, participation.runs, person.external_id)
        stored = stored_messages(listings, participation, omissions)
        conversations = conversations_of(
            participation, bystanders, stored, salt_of(project), omissions
        )
    else:  # a download must not get around the member who approves each request
        runs = chain.from_iterable(in_threads(participation).values())
        conversations = (
            {"thread": r.thread, "started_at": r.started_at, "messages": []} for r in runs
        )
        omissions[Withheld.NEEDS_REQUEST] += len(participation.runs)
    people = [person, *(subject.person for subject in subjects)]
    document = {
        "project": project.name,
        "exported_at": timezone.now(),
        "ids": [subject.external_id for subject in subjects] or [person.external_id],
        "facts": dict(OwnedFact.objects.filter(subject__in=subjects).values_list("name", "value")),
        "memories": memories_of(subjects, omissions),
        "conversations": conversations,
        "feedback": feedback_of(project, participation, bystanders, omissions),
        "test_cases": cases_of(project, people, participation, bystanders, omissions),
    }
    omissions[Withheld.REPLAYS] += sum(
        project.replays.filter(trace__in=some).count() for some in chunks(participation.runs)
    )
    omissions[Withheld.STAFF_NOTES] += _staff_notes_about(subjects)
    if request:
        document["stores"] = iter(stores_of(request, listings, subjects, omissions))
    else:
        omissions[Gap.STORES_NOT_ASKED] += 1
    return document | {"withheld": omissions.rows(Withheld), "gaps": omissions.rows(Gap)}


def _staff_notes_about(subjects: list[Subject]) -> int:
    theirs = Memory.objects.filter(subject__in=subjects).values("uid")
    about = Q(memory__in=theirs) | Q(other__in=theirs)
    findings = Occurrence.objects.filter(about | Q(person__in=subjects)).values("finding")
    comments = Activity.objects.filter(finding__in=findings, act=Activity.Act.COMMENTED)
    opinions = Opinion.objects.filter(about | Q(subject__in=subjects) | Q(user__in=subjects))
    return comments.exclude(text="").count() + opinions.exclude(reason="").count()


def _blocks(pieces: Iterator[str], language: str | None) -> Iterator[bytes]:
    """The view, and the language that it chose, have ended before the later blocks are made."""
    while True:
        block = bytearray()
        with translation.override(language):
            for piece in pieces:
                block += piece.encode(errors="replace")
                if len(block) >= BLOCK_BYTES:
                    break
        yield bytes(block)
        if len(block) < BLOCK_BYTES:
            return
