import re

from examples.scripted_model import Call, Chat, Reply, assist


def reply(chat: Chat) -> Reply:
    [name] = re.findall(r"the customer's entity: (\S+)", chat.prompt)

    def save(fact: str) -> Call:
        if "create_entities" not in chat.results:  # the server ignores an entity that it has
            entity = {"name": name, "entityType": "customer", "observations": []}
            return Call("create_entities", {"entities": [entity]})
        addition = {"entityName": name, "contents": [fact]}
        return Call("add_observations", {"observations": [addition]})

    return assist(chat, save=save, recall=Call("open_nodes", {"names": [name]}))
