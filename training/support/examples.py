"""Reads the conversations, and makes unsupported memories by moving true ones elsewhere."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from memoryadmin.ledger.words import SourceType, Support
from memoryadmin.provenance.context import candidates
from memoryadmin.provenance.matcher import Matcher
from memoryadmin.provenance.support.turns import Conversation
from memoryadmin.traces.dialects.base import PROMPT, Message

FOLDER = Path(__file__).parent
MOVED_TO_A_CHAT, MOVED_TO_A_TASK = 8, 2

_TYPES = {
    "user": SourceType.USER_MESSAGE,
    "model": SourceType.MODEL,
    "tool": SourceType.TOOL_RESULT,
    "doc": SourceType.DOCUMENT,
    "memory": SourceType.MEMORY,
    "prompt": PROMPT,
}
_LABELS = {
    "+": Support.SUPPORTED,
    "-": Support.NEVER_SAID,
    "~": Support.SAID_BY_MODEL,
    "^": Support.FROM_PROMPT,
}
_DETAIL = re.compile(r"(?<=[a-z,] )(?:[A-Z][a-z]+|\d+|two|three|four|five|six|ten|twelve)\b")
_NAMES = ("Denver", "Lima", "Agnes", "Kenya", "Bruno", "Geneva", "February", "Pablo", "Korea")
_NUMBERS = ("seven", "nine", "eleven", "thirteen", "17", "36", "250")


class Labelled(NamedTuple):
    text: str
    label: Support
    is_altered: bool = False  # a true memory, but for one name or number


@dataclass
class Scene:
    file: Path
    messages: list[Message]
    memories: list[Labelled]
    conversation: Conversation = field(init=False)

    @property
    def is_chat(self) -> bool:
        return self.file.parent.name == "chats"

    @property
    def is_english(self) -> bool:
        return self.is_chat or self.file.name.startswith("en.")

    def __post_init__(self) -> None:
        self.conversation = Conversation(self.messages, Matcher(candidates(self.messages)))


def scenes() -> list[Scene]:
    chance = random.Random(0)
    found = [
        *(s for path in sorted(FOLDER.glob("chats/*.txt")) for s in _chats(path, chance)),
        *(s for path in sorted(FOLDER.glob("tasks/*.txt")) for s in _tasks(path, chance)),
    ]
    for scene in found:
        scene.memories += list(_altered(scene, chance))
    return found


def _altered(scene: Scene, chance: random.Random) -> Iterator[Labelled]:
    said = " ".join(message.text for message in scene.messages)
    for memory in scene.memories if scene.is_english else ():
        details = [d for d in _DETAIL.finditer(memory.text) if d[0] in said]
        details = [detail for detail in details if detail[0] not in scene.conversation.speakers]
        if details and memory.label == Support.SUPPORTED:
            detail = chance.choice(details)
            others = _NAMES if detail[0].istitle() else _NUMBERS
            other = chance.choice([each for each in others if each not in said])
            text = memory.text[: detail.start()] + other + memory.text[detail.end() :]
            yield Labelled(text, Support.NEVER_SAID, is_altered=True)


def _blocks(path: Path) -> list[list[str]]:
    return [block.splitlines() for block in path.read_text(encoding="utf-8").strip().split("\n\n")]


def _chats(path: Path, chance: random.Random) -> Iterator[Scene]:
    """Each session twice, since either of the two friends can play the user."""
    sessions, names = _blocks(path), [name.title() for name in path.stem.split("_")]
    for user, model in (names, names[::-1]):
        for lines in sessions:
            turns = [line.split(": ", 1) for line in lines if not line.startswith("* ")]
            messages = [
                Message(_TYPES["user" if name == user else "model"], text, name)
                for name, text in turns
            ]
            elsewhere = [m for other in sessions if other is not lines for m in _about(user, other)]
            moved = chance.sample(elsewhere, min(MOVED_TO_A_CHAT, len(elsewhere)))
            memories = [
                *(Labelled(text, Support.SUPPORTED) for text in _about(user, lines)),
                *(Labelled(text, Support.NEVER_SAID) for text in moved),
                *(
                    Labelled(_swapped(text, user, model), Support.SAID_BY_MODEL)
                    for text in _about(model, lines)
                ),
            ]
            yield Scene(path, messages, memories)


def _about(name: str, lines: list[str]) -> list[str]:
    return [line.removeprefix("* ") for line in lines if line.startswith(f"* {name}")]


def _swapped(text: str, one: str, other: str) -> str:
    return re.sub(rf"\b(?:{one}|{other})\b", lambda name: other if name[0] == one else one, text)


def _tasks(path: Path, chance: random.Random) -> Iterator[Scene]:
    blocks = _blocks(path)
    for lines in blocks:
        turns = [line.split(": ", 1) for line in lines if line[0] not in _LABELS]
        memories = [Labelled(line[2:], _LABELS[line[0]]) for line in lines if line[0] in _LABELS]
        elsewhere = [m[2:] for other in blocks if other is not lines for m in other if m[0] == "+"]
        moved = chance.sample(elsewhere, MOVED_TO_A_TASK)
        memories += [Labelled(text, Support.NEVER_SAID) for text in moved]
        yield Scene(path, [Message(_TYPES[role], text) for role, text in turns], memories)
