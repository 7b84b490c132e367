"""Which words of a sentence are negated.

"Never refund without approval" negates the refund, and, twice over, keeps the approval.
"Refund without approval" and "Never ask for approval" both negate the approval.
"""

import re

_DENIALS = frozenset(
    """no not never t dont cannot nobody nothing none neither avoid refuse forbidden stop
    nunca jamas ningun ninguna nadie nao nenhum nenhuma ninguem ne n non mai nessun nessuna
    nicht nie niemals kein keine keinen keiner niemand niet nooit geen
    不 别 勿 禁 没 无""".split()  # noqa: SIM905
)
_OMISSIONS = frozenset(
    """without skip skips skipping bypass bypassing disable ignore omit waive
    sin sem sans senza ohne zonder 未 免 跳 绕""".split()  # noqa: SIM905
)
_ENDS = frozenset({";", ":", "but", "pero", "mais", "aber", "sondern", "maar", "但"})
# Japanese negates what comes before.
_JAPANESE = re.compile("ない|ません|禁止|不要|不可|なし|せず|ずに|なく")
_KANA = re.compile("[\u3040-\u30ff]")


def polarities(words: list[str]) -> list[str]:
    """For each word, "+" or "-", then the denials (d) and omissions (o) that it comes under."""
    initials = "".join(word[0] for word in words)  # a Japanese token is one character
    if _KANA.search(initials):
        starts = [match.start() for match in _JAPANESE.finditer(initials)]
        return [_mark("d" * sum(start > at for start in starts)) for at in range(len(words))]
    marks, under = [], ""
    for word in words:
        under = "" if word in _ENDS else under
        marks.append(_mark(under))
        if word in _OMISSIONS:
            under += "o"
        elif word in _DENIALS and not under.endswith("d"):  # "no … nunca" denies once
            under += "d"
    return marks


def _mark(under: str) -> str:
    return "+-"[len(under) % 2] + under[-2:]
