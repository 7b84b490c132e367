"""The ledger's vocabulary. docs/concepts.md explains each word."""

from enum import IntEnum, StrEnum

MAX_ID_LENGTH = 256
EVALUATION = "gen_ai.evaluation.result"  # a span of this name is about its run, and no part of it


class Layer(StrEnum):
    LONG_TERM = "long_term"
    SESSION = "session"
    CHECKPOINT = "checkpoint"
    WORKSPACE = "workspace"


class Scope(StrEnum):
    USER = "user"
    TENANT = "tenant"
    AGENT = "agent"
    WORKFLOW = "workflow"
    GLOBAL = "global"


class Kind(StrEnum):
    SEMANTIC = "semantic"
    EPISODIC = "episodic"
    PROCEDURAL = "procedural"


class State(StrEnum):
    ACTIVE = "active"
    HELD = "held"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    QUARANTINED = "quarantined"
    RESTRICTED = "restricted"
    EXPIRED = "expired"
    DELETED = "deleted"


IN_STORE = (State.ACTIVE, State.RESTRICTED)


class SourceType(StrEnum):
    USER_MESSAGE = "user_message"
    TOOL_RESULT = "tool_result"
    DOCUMENT = "document"
    MODEL = "model"
    MEMORY = "memory"
    PERSON = "person"
    APPLICATION = "application"  # its own text, which it declares as trusted
    UNKNOWN = "unknown"


class Support(StrEnum):
    """Whether the conversation bears a memory out. It is an inference."""

    SUPPORTED = "supported"
    NEVER_SAID = "never_said"
    SAID_BY_MODEL = "said_by_model"
    FROM_PROMPT = "from_prompt"


UNSUPPORTED = (Support.NEVER_SAID, Support.SAID_BY_MODEL, Support.FROM_PROMPT)


class Check(IntEnum):
    """The quality checks, in their order."""

    SUPPORT = 1
    MEANING = 2


class Role(StrEnum):
    """What a span does in a run."""

    AGENT = "agent"
    MODEL = "model"
    TOOL = "tool"
    RETRIEVAL = "retrieval"
    MEMORY = "memory"
    CHECKPOINT = "checkpoint"
    LOG = "log"  # not a span, but a log record with the content of its parent's messages
    OTHER = "other"


class Op(StrEnum):
    """What an event is about. Spans report the first four; the rest are our own acts."""

    SEARCH = "search"
    READ = "read"
    WRITE = "write"
    DELETE = "delete"
    PROPOSE = "propose"
    APPROVE = "approve"
    REJECT = "reject"
    EXPIRE = "expire"
    QUARANTINE = "quarantine"
    RESTRICT = "restrict"
    UNRESTRICT = "unrestrict"
    LIST = "list"  # an inventory showed it
    NOTE = "note"  # about a version that is in the store already, which it names by its content


class Outcome(StrEnum):
    """How an event ended, and so how much we know about the store."""

    REPORTED = "reported"  # a span says that it happened
    FAILED = "failed"  # it failed or was never answered, so its effect is unknown
    ALLOWED = "allowed"
    HELD = "held"
    BLOCKED = "blocked"
    ORDERED = "ordered"  # a command is on its way
    CONFIRMED = "confirmed"  # read back from the store
    LISTED = "listed"  # an inventory found it so
    ACCEPTED = "accepted"  # the store took an input to extract from, and there is nothing to read
    ATTESTED = "attested"  # a member says that they did it by hand
    OVERTAKEN = "overtaken"  # the record had changed, so the command left it alone
    NOTED = "noted"
    INFERRED = "inferred"  # of a read: no span shows it, but a prompt has the text


TOOK_NO_EFFECT = (Outcome.HELD, Outcome.BLOCKED, Outcome.FAILED)
TOOK_EFFECT = (Outcome.REPORTED, Outcome.CONFIRMED, Outcome.ATTESTED, Outcome.LISTED)

RESUMES = {"resume_checkpoint": "create_checkpoint", "restore_snapshot": "create_snapshot"}
CHECKPOINT_LAYERS = {
    "create_checkpoint": Layer.CHECKPOINT,
    "resume_checkpoint": Layer.CHECKPOINT,
    "create_snapshot": Layer.WORKSPACE,
    "restore_snapshot": Layer.WORKSPACE,
    "append_session": Layer.SESSION,
    "compact_session": Layer.SESSION,
}
