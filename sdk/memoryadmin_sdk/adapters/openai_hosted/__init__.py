"""What OpenAI's API keeps between calls: conversations, and stored responses."""

from memoryadmin_sdk.system import Setting, System, no, partly

CONVERSATIONS = System(
    key="openai-conversations",
    title="OpenAI conversations and responses",
    layer="session",
    list=no("OpenAI lists neither, so only those whose ids were recorded are known."),
    observe=partly("Calls through the client, except over a WebSocket or in a batch."),
    hold=no("OpenAI stores a turn as it answers it."),
    restore=no("A conversation or a response is deleted whole, and its id cannot come back."),
    expire=partly("Items have no dates, so a conversation's last use is its last governed one."),
    erase=partly("Those whose ids were recorded."),
    leaves=(
        "Items of a conversation that was deleted without this SDK cannot be reached. Files, "
        "vector stores, stored chat completions and OpenAI's own logs were not searched."
    ),
    tested="fake",
    package="openai",
    module=f"{__name__}.governed",
    marks=(
        "openai:OpenAI",
        "openai:AsyncOpenAI",
        "agents.memory.openai_conversations_session:OpenAIConversationsSession",
    ),
    settings=(
        Setting("api_key", "API key", "secret", help="Of the project that has the conversations."),
        Setting("url", "API address", "url", "https://api.openai.com/v1"),
    ),
)
SYSTEMS = (CONVERSATIONS,)
