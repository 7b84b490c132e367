"""One sandbox's memory: the lines that it was given, and what it has changed since."""

from collections.abc import Mapping, Sequence

from memoryadmin_sdk.adapters.openai_sandbox.lines import LinesAdapter
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.conversation import Said
from memoryadmin_sdk.governor import Governor
from memoryadmin_sdk.ownership import Owner


class Review:
    """Only changes are saved, so a sandbox cannot undo what was decided while it ran."""

    def __init__(self, governor: Governor[LinesAdapter], owner: Owner) -> None:
        self._governor, self._lines, self._owner = governor, governor.adapter, owner
        self._address = self._lines.address_of(owner)
        self._had: dict[str, str] = {}  # each line's id, by its text

    def anew(self) -> "Review":
        """For files that are not this sandbox's own."""
        return Review(self._governor, self._owner)

    def hand_out(self) -> dict[str, str]:
        """The person's memory files, as they now stand."""
        self._had = {}
        if self._governor.hides(self._address, self._owner):
            return {}
        outlines, records = self._lines.outlines(self._address), self._lines.records(self._address)
        if records:
            with self._governor.searching(self._address, owner=self._owner) as hits:
                hits += records
        self._had = {record.value: record.id for record in records}
        texts = {"": "", **{record.id: record.value for record in records}}
        return {
            file: "".join(f"{texts[id_]}\n" for id_ in outline if id_ in texts)
            for file, outline in outlines.items()
        }

    def take_in(self, files: Mapping[str, str], said: Sequence[Said], *, is_old: bool) -> None:
        """`is_old` if we did not hand these files out: then no line in them is judged twice."""
        lines = {file: text.splitlines() for file, text in files.items()}
        homes: dict[str, list[str]] = {}
        for file, texts in lines.items():
            for text in dict.fromkeys(filter(str.strip, texts)):
                homes.setdefault(text, []).append(file)
        has = {text: self._had.get(text) or mark_of("", self._address, text) for text in homes}
        seen = self._lines.seen(self._address)
        for text, id_ in has.items():
            is_settled = id_ in seen and (is_old or seen[id_] is not None)
            if not (text in self._had or is_settled):
                self._propose(id_, text, homes[text], said)
        for text, id_ in self._had.items():
            if text not in has:
                with self._governor.deleting(self._address, id_, self._owner):
                    self._lines.delete(self._address, id_)
        outlines = {file: [has.get(text, "") for text in texts] for file, texts in lines.items()}
        self._lines.arrange(self._address, outlines, {has[text]: homes[text] for text in has})
        self._had = has

    def _propose(self, id_: str, text: str, files: list[str], said: Sequence[Said]) -> None:
        where, options = (self._address, id_), {"files": files}
        self._lines.write(*where, None, options)
        write = self._governor.propose(
            self._address, text, record_id=id_, options=options, said=said, owner=self._owner
        )
        if write:
            with self._governor.writing(write):
                self._lines.write(*where, text, options)
