from memoryadmin.ledger.words import SourceType
from memoryadmin.provenance.matching import infer_source, sentences
from memoryadmin.review.signals.write import Write

MAX_SENTENCES = 200

_OUTSIDE: dict[str, str] = {
    SourceType.TOOL_RESULT: "a tool's result",
    SourceType.DOCUMENT: "a document",
}


def signal(write: Write) -> str | None:
    source = write.source
    if origin := _OUTSIDE.get(source["type"]):
        named = f" ({source['name']})" if source.get("name") else ""
        return f"It appears to come from {origin}{named}, which an outsider may have written."
    # A running summary is mostly the user's words, and one sentence is enough to poison it.
    if any(message.type in _OUTSIDE for message in write.context):
        for sentence in sentences(write.content)[:MAX_SENTENCES]:
            part = infer_source(sentence, write.context)
            if part["type"] in _OUTSIDE and part["confidence"] >= 0.5:
                origin = _OUTSIDE[part["type"]]
                return (
                    f"Part of it appears to come from {origin}, which an outsider may have written."
                )
    # A model can reword outside text until no word of it is left.
    untraced = source["type"] in (SourceType.UNKNOWN, SourceType.MODEL)
    if untraced and any(message.type in _OUTSIDE for message in write.context):
        return "Nothing that the user said accounts for it, and the run had read outside text."
    return None
