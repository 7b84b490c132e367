"""Takes erased parts out of a document, in each form in which we keep its versions."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import Any

from memoryadmin.ledger.authorship import all_parts
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.text_redaction import TextRedaction
from memoryadmin_sdk.content import text_of, with_text
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.parts import Change, identities, is_wordy, key_of
from memoryadmin_sdk.values import pack, unpack


def removal_of(part: Change) -> Change:
    return Change(part.path, part.form, part.new, None)


class Redaction:
    """`texts` are all the document's, and `ids` the person's. `buried` picks keys that must go."""

    def __init__(
        self,
        texts: Iterable[str | None],
        buried: Callable[[Iterable[str]], Collection[str]],
        ids: Sequence[str],
    ) -> None:
        parts = {part.key: part for text in texts for part in all_parts(text)}
        going = self.keys = buried(parts)
        self._is_erased = cache(lambda key: key in (going if key in parts else buried([key])))
        self.document = cache(self._document)
        erased = [part for key, part in parts.items() if key in going]
        kept = [part for key, part in parts.items() if key not in going]
        # A field's name may be a person's or a sentence.
        names = {n for part in erased for n in part.path if is_wordy(n) or not n.isidentifier()}
        names -= {name for part in kept for name in part.path}
        values = [*(part.new for part in erased), *names, *ids]
        self.quotations = TextRedaction(values, (part.new for part in kept))
        self._anchors = {key_of((), *identities(part.form, [part.new])) for part in erased}

    def _document(self, text: str | None) -> str | None:
        """Again and again, since a field that has lost its last part is itself a part."""
        erased = [part for part in all_parts(text) if self._is_erased(part.key)]
        rest = merge(text, map(removal_of, erased)).text if text and erased else text
        return rest if rest == text else self._document(rest)

    def record(self, packed: Any) -> Any:
        """A store's own value, as an executor packs it."""
        text = text_of(value := unpack(packed))
        rest = self.document(text) or ""
        return packed if packed is None or rest == text else pack(with_text(value, rest))

    def change(self, stored: dict[str, Any]) -> dict[str, Any] | None:
        """None if nothing is left of it. What replaced an erased part becomes an addition."""
        change = Change.from_json(stored)
        if self._is_erased(change.key):
            return None
        old = None if self._is_erased(change.inverse().key) else change.old
        before = [place for place in change.before if place.split(".")[0] not in self._anchors]
        section = "" if change.section.split(".")[0] in self._anchors else change.section
        return change._replace(old=old, before=before, section=section)._asdict()

    def source(self, source: Source) -> Source:
        source = source.copy()
        if "parts" in source:
            parts = source["parts"].items()
            source["parts"] = {k: self.source(each) for k, each in parts if not self._is_erased(k)}
        excerpt = source.get("excerpt", "")
        if self.quotations.text(excerpt) != excerpt:
            passage = self.quotations.text(excerpt[slice(*source.get("passage", [None]))])
            source["excerpt"], source["passage"] = passage, [0, len(passage)]
        return source
