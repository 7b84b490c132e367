"""What pages, notices and reasons call the API's scopes, sources and states."""

from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Scope, SourceType

AUDIENCES: dict[str, str] = {
    Scope.USER: "one person",
    Scope.TENANT: "everyone in one tenant",
    Scope.WORKFLOW: "everyone in one workflow",
    Scope.AGENT: "everyone who uses the agent",
    Scope.GLOBAL: "everyone",
}

ORIGINS: dict[str, str] = {
    SourceType.USER_MESSAGE: "the user's message",
    SourceType.TOOL_RESULT: "a tool's result",
    SourceType.DOCUMENT: "a document",
    SourceType.MODEL: "the model's own output",
    SourceType.MEMORY: "another memory",
    SourceType.PERSON: "a correction by a person",
    SourceType.APPLICATION: "the application's own text",
    SourceType.UNKNOWN: "an unknown source",
}

OUTCOMES = {
    "pending": "waiting",
    "approved": "approved",
    "rejected": "rejected",
    "overtaken": "closed because the memory changed",
    "expired": "closed because nobody decided in time",
    "cancelled": "closed because the person's data is being erased",
}


def origin_of(source: Source | None) -> str:
    """It names no tool or document, since such a name can be a person's."""
    return ORIGINS[source["type"] if source else SourceType.UNKNOWN]
