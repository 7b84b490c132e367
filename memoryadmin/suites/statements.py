import re
from collections.abc import Iterator

from memoryadmin.suites.limits import MAX_STATEMENT
from memoryadmin_sdk.parts import NAME, Change, is_document, is_layout, parts_of, spelt

# Not after "Dr.", "St." or an initial.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\b[A-Za-z]\.)(?<!Mrs\.)\s+(?![a-z])")
_HEADING = re.compile(r"#+ ")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+")


def statements_of(memory: str) -> list[str]:
    """Its sentences, lines or fields. Each is judged by itself, so a true one shelters no other."""
    if is_document(memory):
        pieces = [piece for part in parts_of(memory) for piece in _of_part(part)]
    else:
        pieces = _SENTENCE_END.split(memory)
    return list(dict.fromkeys(filter(None, (piece.strip()[:MAX_STATEMENT] for piece in pieces))))


def headings_of(memory: str) -> list[str]:
    """A heading may state a fact, but one that states none is no invention."""
    texts = (spelt(part.value) for part in parts_of(memory)) if is_document(memory) else ()
    return [text.lstrip("# ")[:MAX_STATEMENT] for text in texts if _HEADING.match(text)]


def _of_part(part: Change) -> Iterator[str]:
    name, text = re.sub(r"[._]", " ", part.name), spelt(part.value)
    if isinstance(part.value, bool):
        yield name if part.value else f"not {name}"
    elif not (part.value is None or part.form == NAME or is_layout(text) or _HEADING.match(text)):
        for sentence in _SENTENCE_END.split(_BULLET.sub("", text)):
            yield f"{name}: {sentence}" if name else sentence
