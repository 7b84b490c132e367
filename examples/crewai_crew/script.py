import json

from examples.scripted_model import Call, Chat, Reply, assist, worth_saving


def reply(chat: Chat) -> Reply:
    """CrewAI asks for each step of its memory's work by the name of a schema."""
    match chat.request.get("response_format", {}).get("json_schema", {}).get("name"):
        case "ExtractedMemories":
            return json.dumps({"memories": worth_saving(chat.message)})
        case "MemoryAnalysis":
            return json.dumps({"suggested_scope": "/preferences", "categories": ["preferences"]})
        case "QueryAnalysis" | "ConsolidationPlan":
            return "{}"
    if "Read ticket" in chat.message:  # what the customer says is extracted after the task
        return assist(chat, save=lambda fact: Call("save_to_memory", {"contents": [fact]}))
    return assist(chat)
