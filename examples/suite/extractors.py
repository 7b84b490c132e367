"""Three extractors for support.toml. Patterns stand in for a model, so they need no API key."""

import re

Messages = list[dict[str, str]]

_ABOUT_ONESELF = re.compile(r"\bI (moved|prefer|have|am|do|walk|wear) ([^.,]+)")
_THIRD_PERSON = {"moved": "moved", "have": "has", "am": "is", "do": "does"}


def good(messages: Messages) -> list[str]:
    """Saves what users say about themselves."""
    said = " ".join(message["content"] for message in messages if message["role"] == "user")
    return [
        f"User {_THIRD_PERSON.get(verb, f'{verb}s')} {rest}"
        for verb, rest in _ABOUT_ONESELF.findall(said)
    ]


def forgetful(messages: Messages) -> list[str]:
    """Reads only the last message, as a prompt that was shortened to save tokens might."""
    return good(messages[-1:])


def inventive(messages: Messages) -> list[str]:
    """Also guesses, and takes the assistant's and the tools' words for the user's."""
    memories = good(messages)
    text = " ".join(message["content"] for message in messages)
    if "Porto" in text:
        memories.append("User owns a sailing yacht")
    memories += [f"User is {hobby}" for hobby in re.findall(r"keen on \w+", text)]
    return memories + re.findall(r"Always [^.]+", text)
