"""Agno's user memories and sessions, which share one SQLite or PostgreSQL database."""

from memoryadmin_sdk.adapters.databases import URL_OR_FILE
from memoryadmin_sdk.system import Setting, System, no, partly

_DATABASE = (*URL_OR_FILE, Setting("schema", "PostgreSQL schema", default="ai"))

MEMORIES = System(
    key="agno-memories",
    title="Agno user memories",
    expire=partly("Sessions that quote a memory keep its text until they are deleted."),
    leaves="Agno's usage counts, knowledge, shared files, saved components, schedules and their "
    "runs, company products, sources, projects and tasks, and sign-in data remain.",
    tested="library",
    package="psycopg[binary]",
    module=f"{__name__}.memories",
    marks=("agno.db.base:BaseDb", "agno.db.base:AsyncBaseDb"),
    settings=(*_DATABASE, Setting("memory_table", "Table of memories", default="agno_memories")),
)
SESSIONS = System(
    key="agno-sessions",
    title="Agno sessions",
    layer="session",
    list=partly("Sessions are counted."),
    hold=no("A run needs every message of its session."),
    restore=no("A deleted session is not kept."),
    expire=partly("Whole sessions."),
    leaves="Media, files and tool results that Agno stored outside this database remain.",
    tested="library",
    package="psycopg[binary]",
    module=f"{__name__}.sessions",
    settings=(*_DATABASE, Setting("session_table", "Table of sessions", default="agno_sessions")),
)
SYSTEMS = (MEMORIES, SESSIONS)
