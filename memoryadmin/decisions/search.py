"""One text, looked for wherever an operator might mean it."""

import re
from typing import Any

from django.db.models import Prefetch, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database import search as text_index
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.models import Checkpoint, Trace
from memoryadmin.ledger.outline import Part, outline
from memoryadmin.ledger.queries import MemoryFilter, by_trace_id, subjects_matching
from memoryadmin.provenance.sentences import plain
from memoryadmin_sdk.parts import is_document

MAX_QUERY = 300


def decisions_matching(
    decisions: QuerySet[Decision], text: str, part: str = ""
) -> QuerySet[Decision]:
    """`part` is "calls" or "answers". With no text, it is all of that part."""
    if part:
        decisions = decisions.filter(name="") if part == "answers" else decisions.exclude(name="")
    if not text.strip():
        return decisions
    return text_index.search(decisions, "decision_search", text[:MAX_QUERY], part=part)


def matching_part(content: str, query: str) -> Part | None:
    """Of a document, the part with most of the query's words. Whole words outrank beginnings."""
    words = set(re.findall(r"[^\W_]+", plain(query[:MAX_QUERY])))
    if not (words and is_document(content)):
        return None

    def weight(part: Part) -> tuple[int, int, int]:
        text = plain(part.text)
        within = [word for word in words if word in text]
        own = re.findall(r"[^\W_]+", text) if within else []
        begun = sum(not w.isascii() or any(each.startswith(w) for each in own) for w in within)
        return begun, len(words.intersection(own)), len(within)

    best = max(outline(content), key=weight, default=None)
    return best if best and weight(best)[0] else None


def search(project: Project, text: str) -> dict[str, QuerySet[Any]]:
    """By sort, the latest first. Tool calls come before answers, which often repeat them."""
    text = text.replace("\0", "").strip().lstrip("#")[:MAX_QUERY]
    if not text:
        return {}
    # A join would be made for every match, before the few that are shown are picked.
    users = Prefetch("trace", Trace.objects.select_related("user"))
    decisions = project.decisions.prefetch_related(users).order_by("-at")
    memories = project.memories.prefetch_related("store", "subject").order_by("-first_seen_at")
    traces = text_index.any_of(project.traces.all(), *by_trace_id(text))
    checkpoints = Checkpoint.objects.filter(checkpoint_id=text, trace__project=project)
    return {
        "calls": decisions_matching(decisions, text, "calls"),
        "memories": MemoryFilter({"q": text}, memories).qs,
        "subjects": subjects_matching(project.subjects.all(), text).order_by("external_id"),
        "traces": traces.select_related("user").order_by("-started_at"),
        "checkpoints": checkpoints.select_related("trace").order_by("-at"),
        "answers": decisions_matching(decisions, text, "answers"),
    }
