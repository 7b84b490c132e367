from memoryadmin.review.signals.write import Write

LABEL, RISK = "Comes from an untrusted tool", 3


def signal(write: Write) -> str | None:
    tools = write.untrusted_tools
    if not tools:
        return None
    return f"It comes from {', '.join(tools)}, which your policy lists as untrusted."
