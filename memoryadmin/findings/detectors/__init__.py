"""Each module here looks for one kind of finding in a batch of traces."""

from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.detectors import (
    bad_resume,
    conflict,
    duplicate,
    echo,
    leak,
    mixed_history,
    owner_change,
    repeated_effect,
    resurrection,
    second_record,
    stale,
    unfound,
    unsupported,
)
from memoryadmin.findings.detectors.kind import Hit, Kind

__all__ = ["KINDS", "Hit", "find_all"]

# The gravest first.
_MODULES = (
    *(leak, owner_change, resurrection, repeated_effect, bad_resume, conflict),
    *(echo, stale, mixed_history, unfound, duplicate),
)
KINDS: dict[str, Kind] = {module.KIND.name: module.KIND for module in (*_MODULES, unsupported)}


def find_all(batch: Batch) -> list[Hit]:
    hits: list[Hit] = [hit for module in _MODULES for hit in module.find(batch)]
    seconds = list(second_record.find(batch))
    echoes = [hit for hit in hits if hit.type == echo.KIND.name]
    # Each of these says more than that it is a duplicate.
    told = {(hit.memory, hit.part) for hit in (*echoes, *seconds)}
    kept = [h for h in hits if not (h.type == duplicate.KIND.name and (h.memory, h.part) in told)]
    return kept + seconds
