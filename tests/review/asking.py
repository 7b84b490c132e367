from tests.cast import EMAIL

TOOL = [{"id": "t1", "type": "tool_result", "name": "read_ticket", "text": EMAIL}]


def ask(exporter, content, context=(), expect=200, **question):
    body = {"store": "support", "subject": "ann", "content": content, "context": context}
    return exporter.post("gate", body | question, expect)


def said(text):
    return [{"id": "m1", "type": "user_message", "text": text}]


def read(text, tool="read_email"):
    return [{"id": "t1", "type": "tool_result", "name": tool, "text": text}]


def held(api):
    [promotion] = api.list("promotions", state="pending")
    return promotion["id"]
