from examples.scripted_model import Call, Chat, Reply, assist


def reply(chat: Chat) -> Reply:
    if "add_memory" not in chat.tools:
        return assist(chat, save=lambda fact: Call("update_user_memory", {"task": fact}))
    # The memory manager, which the agent's tool hands its task to.
    return "Memory updated." if chat.results else Call("add_memory", {"memory": chat.message})
