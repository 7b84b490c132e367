"""Decode, mask, map, commit; only then does the sender get its answer."""

from collections import Counter

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from memoryadmin.accounts.actors import Actor
from memoryadmin.core.jobs import ring
from memoryadmin.ingest.observing import observe
from memoryadmin.ingest.otlp import read_spans
from memoryadmin.ledger.observations import Observation
from memoryadmin.ledger.recording import record_spans


def receive_traces(request: ExportTraceServiceRequest, actor: Actor) -> ExportTraceServiceResponse:
    batch = read_spans(request)
    observations = [observe(span) for span in batch.spans]
    accepted = [span for span in observations if _within_stores(span, actor)]
    rejections = Counter(batch.rejections)
    rejections["it names a store that this key is not bound to"] = len(observations) - len(accepted)

    if accepted:
        record_spans(actor.project, accepted)
        ring("provenance.analyse")

    response = ExportTraceServiceResponse()
    if rejections.total():
        response.partial_success.rejected_spans = rejections.total()
        response.partial_success.error_message = "; ".join(
            f"{count} rejected because {reason}" for reason, count in rejections.items() if count
        )
    return response


def _within_stores(span: Observation, actor: Actor) -> bool:
    if not actor.stores:
        return True
    named = [event.store for event in span.events]
    named += [span.checkpoint.store] if span.checkpoint else []
    return all(actor.may_use_store(store) for store in named if store)
