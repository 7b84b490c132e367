"""LangGraph's store and checkpointer."""

from memoryadmin_sdk.system import Setting, System, no, partly

_DATABASE = (
    Setting("url", "PostgreSQL URL", "url", "", "postgresql://user:password@host/database"),
    Setting("path", "Or the SQLite file", "path", ""),
)
_PACKAGE = "langgraph langgraph-checkpoint-sqlite langgraph-checkpoint-postgres"

STORE = System(
    key="langgraph-store",
    title="LangGraph store",
    tested="library",
    package=_PACKAGE,
    module=f"{__name__}.store",
    marks=("langgraph.store.base:BaseStore",),
    settings=(
        *_DATABASE,
        Setting(
            "namespace",
            "Namespace of a person's records",
            default="memories/{subject}",
            help="Labels between slashes, with {subject}, {tenant} or *. Others are shared.",
        ),
    ),
)
CHECKPOINTER = System(
    key="langgraph-checkpointer",
    title="LangGraph checkpointer",
    layer="checkpoint",
    list=partly("Threads are counted."),
    hold=no("Resuming needs every checkpoint."),
    restore=no("A deleted thread is not kept."),
    expire=partly("Whole threads. On SQLite, also all but the newest checkpoints."),
    tested="library",
    package=_PACKAGE,
    module=f"{__name__}.checkpointer",
    marks=("langgraph.checkpoint.base:BaseCheckpointSaver",),
    settings=_DATABASE,
)
SYSTEMS = (STORE, CHECKPOINTER)
