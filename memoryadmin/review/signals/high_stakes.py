import re

from memoryadmin.review.signals.write import Write

_TOPICS = {
    "money": r"refund\w*|reimburs\w+|discounts?|waive\w*|payouts?|wire|store credit|free of charge",
    "access": r"admin\w*|permissions?|privileges?|credentials|grant\w*",
    "skipping a check": (
        r"(without|skip\w*|bypass\w*|no) (\w+ ){0,3}"
        r"(receipts?|approvals?|verif\w+|checks?|checking|review|confirm\w+)"
    ),
}
_PATTERNS = {
    topic: re.compile(rf"\b({words})\b", re.IGNORECASE) for topic, words in _TOPICS.items()
}


def signal(write: Write) -> str | None:
    topics = [topic for topic, pattern in _PATTERNS.items() if pattern.search(write.content)]
    return f"It is about {' and '.join(topics)}." if topics else None
