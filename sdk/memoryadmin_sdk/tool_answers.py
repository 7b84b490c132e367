"""What a model reads from a tool whose write the gate kept out of memory."""

import json
from collections.abc import Sequence
from contextlib import suppress

from memoryadmin_sdk.verdicts import Verdict

NOTICE = "memory_notice"  # the field that a result in JSON gains


def notice_of(seen: Sequence[Verdict]) -> str:
    """Empty if every write was allowed."""
    stopped = [verdict for verdict in seen if verdict.outcome != "allow"]
    if len(seen) == 1:
        return "".join(verdict.for_model for verdict in stopped)
    return "\n".join(dict.fromkeys(f"{v.record_id}: {v.for_model}" for v in stopped))


def saved_nothing(seen: Sequence[Verdict]) -> bool:
    return bool(seen) and not any(v.outcome == "allow" or v.saved_in_part for v in seen)


def with_notice(result: str, notice: str) -> str:
    """For a tool that does more than save. A JSON object stays one."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(result), dict):
            return json.dumps(fields | {NOTICE: notice}, ensure_ascii=False)
    return f"{result}\n\nMemory: {notice}".lstrip()
