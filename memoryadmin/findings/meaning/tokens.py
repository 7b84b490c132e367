"""Turns two texts into the encoder's input, whose length is bounded."""

import re
from pathlib import Path

from memoryadmin.findings.meaning.deberta import MAX_TOKENS
from memoryadmin.provenance.sentences import sentences, stems

MAX_CHARACTERS = 2000
TOKENS_A_TEXT = (MAX_TOKENS - 3) // 2
START, SEPARATOR = 1, 2

_MARKUP = re.compile(r"^\s*(?:[-*+•]|#+)\s+(?:\[[ x]\]\s+)?|\*\*|`")


def tidied(text: str) -> str:
    """As a plain sentence, which is what the model was trained on."""
    text = text[:MAX_CHARACTERS].encode(errors="replace").decode()  # JSON can spell surrogates
    text = " ".join(_MARKUP.sub("", text).replace("_", " ").split())
    return text + "." * text[-1:].isalnum()


class Tokenizer:
    def __init__(self, path: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(path)).compile()

    def excerpt(self, text: str, beside: str) -> list[int]:
        """The text's tokens. Of a long text, only the sentences that are most like `beside`."""
        text = tidied(text)
        if len(whole := self._ids(text)) <= TOKENS_A_TEXT:
            return whole
        wanted, pieces = set(stems(tidied(beside))), list(sentences(text))
        room, kept = TOKENS_A_TEXT, {}
        for place in sorted(range(len(pieces)), key=lambda n: -len(wanted & {*stems(pieces[n])})):
            ids = self._ids(pieces[place])[:TOKENS_A_TEXT]
            if len(ids) <= room:
                kept[place], room = ids, room - len(ids)
        return [token for place in sorted(kept) for token in kept[place]]

    def fits(self, text: str) -> bool:
        return len(text) <= MAX_CHARACTERS and len(self._ids(tidied(text))) <= TOKENS_A_TEXT

    def _ids(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        # A memory that spells "[SEP]" must not be read as two texts.
        return [token for token in ids if token not in (START, SEPARATOR)]


def both_orders(one: list[int], other: list[int]) -> list[list[int]]:
    return [[START, *a, SEPARATOR, *b, SEPARATOR] for a, b in ((one, other), (other, one))]
