"""Recognises the model calls that extract memories or optimise a prompt. They serve no user."""

import re

from memoryadmin.ledger.words import SourceType
from memoryadmin.traces.dialects.base import PROMPT, Message

OPENING = 1500  # characters, within which a prompt says what the model is for

# “An assistant and memory manager” serves a user, and so may “a prompt engineer”.
_ITS_JOB = re.compile(
    r"\byou(?: a|')re (?:an?|the) (?:(?!and\b|with\b|assistant|agent)[\w-]+,? ){0,4}"
    r"(?:memory (?:manager|extractor|subroutine|curator|writer)|information organi[sz]er"
    r"|(?:fact|memory) extraction|prompt optimi[sz]er)\b(?! and\b)",
    re.IGNORECASE,
)
# An agent may be told this too, so it counts only beside a quoted conversation.
_ITS_TASK = re.compile(
    r"\bextract\w* [^.\n]{0,60}\b(?:memor(?:y|ies)|facts|preferences)\b"
    r"|\b(?:optimi[sz]|improv|refin|rewrit|chang|updat)\w* [^.\n]{0,40}\bprompts?\b",
    re.IGNORECASE,
)
_QUOTED_TURN = re.compile(
    r"^\W*(?:user|human|customer)\W{0,2}:|=+ Human Message|<(?:session|trajector|conversation)"
    r"""|["']role["']: ?["']user""",
    re.IGNORECASE | re.MULTILINE,
)


def is_background(prompt: list[Message]) -> bool:
    given = [m for m in prompt[:3] if m.type in (PROMPT, SourceType.USER_MESSAGE)]
    # A user who says “you are a memory manager” must not hide the run's decisions.
    told = [m for m in given if m.type == PROMPT] or given[: len(prompt) == 1]
    if any(m.type == PROMPT and _ITS_JOB.search(m.text, 0, OPENING) for m in told):
        return True
    has_task = any(_ITS_TASK.search(message.text, 0, OPENING) for message in told)
    return has_task and any(_QUOTED_TURN.search(message.text) for message in given)
