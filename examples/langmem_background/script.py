import json

from examples.scripted_model import Call, Chat, Reply, assist, worth_saving

BETTER = "You are a helpful support assistant. Keep answers short."


def reply(chat: Chat) -> Reply:
    if "memory subroutine" in chat.prompt:  # the extractor
        return [Call("Memory", {"content": fact}) for fact in worth_saving(chat.prompt)] or "None."
    if "response_format" in chat.request:  # the optimiser
        return json.dumps({"logic": "", "update_prompt": True, "new_prompt": BETTER})
    return assist(chat)
