"""Masks a batch, and commits it to the inbox or the ledger. Only then is the sender answered."""

from collections import Counter
from dataclasses import dataclass

from memoryadmin.accounts.actors import Actor
from memoryadmin.traces import inbox
from memoryadmin.traces.cleanup import clean
from memoryadmin.traces.clock_correction import correct_clocks
from memoryadmin.traces.clock_doubt import SentTimes
from memoryadmin.traces.dialects.values import identifier
from memoryadmin.traces.limits import MEMORY_EVENTS, Counts
from memoryadmin.traces.otlp import Batch
from memoryadmin.traces.recorder import Reading, record
from memoryadmin.traces.rules import masker_of, reader_of
from memoryadmin.traces.stored_spans import MaskedSpan

NOT_BOUND = "it names a store that this key is not bound to"


@dataclass(frozen=True)
class Received:
    new_spans: int  # of those that were recorded at once
    rejected: Counter[str]  # by reason


def explain_rejections(rejected: Counter[str]) -> str:
    return "; ".join(f"{n:,} rejected because {why}" for why, n in rejected.items())


def receive(
    batch: Batch, actor: Actor, *, count_rejections: bool = True, use_inbox: bool = False
) -> Received:
    project, masker = actor.project, masker_of(actor.project)
    # The SDK sends us the whole span itself, and only an outline through the application's tracer.
    whole = [span for span in batch.spans if "memoryadmin.outline" not in span.attributes]
    sent = [SentTimes(span, span.start_ns, span.end_ns) for span in whole]
    correct_clocks(project, whole)
    masked = [MaskedSpan(span, clean(span, masker)) for span in whole]
    spans, read, unbound = _permitted(masked, actor)
    rejections = [(identifier(masker.text(name, "id")), why) for name, why in batch.rejections]
    rejections += [(service, NOT_BOUND) for service in unbound]

    counted, new = rejections if count_rejections else [], 0
    if use_inbox and inbox.append(project, spans, sent):
        spans, read = [], None
    if spans or counted:
        new = record(project, spans, sent=sent, rejections=counted, read=read)
    return Received(new, Counter(why for _, why in rejections))


def _permitted(
    spans: list[MaskedSpan], actor: Actor
) -> tuple[list[MaskedSpan], Reading | None, list[str]]:
    """With what they were read as, if one might be refused, and the service of each that is."""
    # No memory record is shorter than two characters.
    if not actor.stores and sum(len(each.detail) for each in spans) <= 2 * MEMORY_EVENTS.most:
        return spans, None, []
    read, counts, permitted, unbound = Reading(reader_of(actor.project), []), Counts(), [], []
    for masked in spans:
        seen = read.reader.observe(*masked)
        stores = [each.store for each in (*seen.events, seen.checkpoint) if each and each.store]
        if all(map(actor.may_use_store, stores)):
            counts.add(MEMORY_EVENTS, len(seen.events))
            permitted.append(masked._replace(detail=seen.detail))
            read.observations.append(seen)
        else:
            unbound.append(seen.service)
    return permitted, read, unbound
