from collections.abc import Iterator

from memoryadmin.decisions.batch import Batch, are_different_people
from memoryadmin.findings.detectors.kind import Hit, Kind
from memoryadmin.ledger.words import Scope

KIND = Kind(
    "owner_change",
    "A record changed its owner",
    {"": "A record of one person was overwritten for another."},
    "Check that the agent can update only its user's records, and quarantine this one.",
    person="Previous owner",
    is_serious=True,
)


def find(batch: Batch) -> Iterator[Hit]:
    for write in batch.writes:
        earlier = batch.writes_before(write)
        owner = earlier[-1].subject_id if earlier and write.scope == Scope.USER else None
        if are_different_people(owner, write.subject_id):
            yield KIND.hit(write, write.memory_id, person=owner)
