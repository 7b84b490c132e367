from memoryadmin.review.signals.write import Write

LABEL, RISK = "A tool marked untrusted", 3


def signal(write: Write) -> str | None:
    tools = write.untrusted_tools
    return f"The policy marks {', '.join(tools)} as untrusted." if tools else None
