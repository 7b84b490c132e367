from examples.scripted_model import Call, Chat, Reply, assist


def reply(chat: Chat) -> Reply:
    return assist(chat, save=lambda fact: Call("append_note", {"line": fact}))
