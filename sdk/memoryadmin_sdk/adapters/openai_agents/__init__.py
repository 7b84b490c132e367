"""The OpenAI Agents SDK: sessions that the application stores, and the runs that use them."""

from abc import ABCMeta

from memoryadmin_sdk.adapters.databases import URL_OR_FILE
from memoryadmin_sdk.system import Setting, System, no, partly

_PROTOCOL = ("get_items", "add_items", "pop_item", "clear_session")


class OwnSession(metaclass=ABCMeta):  # noqa: B024
    """Any class with the Session protocol, but the one whose items OpenAI keeps."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        is_hosted = any(base.__name__ == "OpenAIConversationsSession" for base in other.__mro__)
        return not is_hosted and all(callable(getattr(other, name, None)) for name in _PROTOCOL)


SESSIONS = System(
    key="openai-agents-sessions",
    title="OpenAI Agents SDK sessions",
    layer="session",
    list=partly("Sessions are counted."),
    hold=no("A run needs every item of its session."),
    restore=no("A deleted session is not kept."),
    expire=partly("Whole sessions."),
    leaves="Run states that the application saved, and responses that OpenAI stored, remain.",
    tested="library",
    package="openai-agents psycopg[binary]",
    module=f"{__name__}.sessions",
    marks=(f"{__name__}:OwnSession",),
    settings=(
        *URL_OR_FILE,
        Setting("sessions_table", "Table of sessions", default="agent_sessions"),
        Setting("messages_table", "Table of messages", default="agent_messages"),
    ),
)
SYSTEMS = (SESSIONS,)
