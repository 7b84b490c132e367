from collections.abc import Iterator

from memoryadmin.investigate.batch import Batch, Seen
from memoryadmin.investigate.findings.kind import Hit, Kind
from memoryadmin.ledger.history import REMOVALS
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import Op, Outcome

KIND = Kind(
    "resurrection",
    "A removed memory was used again",
    {
        str(state): f"It had been {state}, and a later search returned it all the same."
        for state in REMOVALS.values()
    },
    "Look for a cache, a search index or another copy of the store that the removal did not reach.",
    is_serious=True,
)

_TOOK_EFFECT = (Outcome.REPORTED, Outcome.CONFIRMED, Outcome.ATTESTED)


def find(batch: Batch) -> Iterator[Hit]:
    for read in batch.reads:
        acts = [act for act in batch.acts[read.memory_id] if act.at <= read.at and _counts(act)]
        if not (acts and acts[-1].op in REMOVALS and (step := batch.step_of(read))):
            continue
        # Other text under the same id is a write that we missed.
        texts = {act.content for act in acts if act.op not in REMOVALS} - {None}
        is_the_same = not texts or read.content is None or read.content in texts
        if is_the_same and acts[-1].at <= moment(step.row.start_ns):
            yield KIND.hit(read, read.memory_id, variant=str(REMOVALS[acts[-1].op]))


def _counts(act: Seen) -> bool:
    may_have_written = act.op == Op.APPROVE or act.outcome == Outcome.ALLOWED
    return may_have_written or (act.op in (Op.WRITE, *REMOVALS) and act.outcome in _TOOK_EFFECT)
