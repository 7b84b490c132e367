"""LangGraph's store and checkpointer."""

from memoryadmin_sdk.adapters.databases import URL_OR_FILE
from memoryadmin_sdk.system import Setting, System, no, partly

_PACKAGE = "langgraph langgraph-checkpoint-sqlite langgraph-checkpoint-postgres psycopg[binary]"

STORE = System(
    key="langgraph-store",
    title="LangGraph store",
    tested="library",
    package=_PACKAGE,
    module=f"{__name__}.store",
    marks=("langgraph.store.base:BaseStore",),
    settings=(
        *URL_OR_FILE,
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
    settings=URL_OR_FILE,
)
SYSTEMS = (STORE, CHECKPOINTER)
