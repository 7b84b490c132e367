"""Settles a version's source: what the agent declared, else what its run or earlier ones show."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from memoryadmin.ledger.observations import Outsider, Source
from memoryadmin.ledger.words import UNSUPPORTED, SourceType, Support
from memoryadmin.provenance.context import candidates
from memoryadmin.provenance.matcher import Matcher
from memoryadmin.provenance.support import Assessor
from memoryadmin.traces.dialects.base import Message

EARLIER_MIN_SHARE = 0.5  # among many more messages, a few shared words are chance
MAX_OUTSIDERS = 20

_UNTRACED = (SourceType.UNKNOWN, SourceType.MODEL)
_VOUCHED_FOR = (SourceType.APPLICATION, SourceType.PERSON)


class Known(NamedTuple):
    """A memory that a write may draw on."""

    uid: str
    record_id: str
    content: str
    outsiders: Sequence[Outsider]


@dataclass
class SourceContext:
    messages: Sequence[Message] = ()
    recalled: Sequence[Known] = ()
    declared: Source | None = None
    parents: Sequence[Known] = ()  # those that `declared` names
    earlier: Callable[[], Iterable[tuple[str, Message]]] = field(default=list)  # with trace ids
    replaced: str = ""  # the text that the write takes out, if known
    is_cut: bool = False  # the conversation had more messages than these


def find_source(content: str, setting: SourceContext) -> Source:
    return SourceFinder(setting).find(content)


class SourceFinder:
    """Reads a run's messages once, for any number of texts."""

    def __init__(self, setting: SourceContext) -> None:
        self._setting = setting
        self._recalled = {known.content: known for known in setting.recalled if known.content}
        self._matcher = Matcher(_with_memories(candidates(setting.messages), self._recalled))

    def find(self, content: str, *, is_claim: bool = True) -> Source:
        """What is no claim, such as a heading or a removal, has a source but needs no support."""
        source = self._origin_of(content)
        if is_claim and (support := self._support_of(content, source)):
            source["support"] = support.value
        return source

    def _origin_of(self, content: str) -> Source:
        declared, matcher = self._setting.declared, self._matcher
        source = (
            _with_evidence(declared, content, matcher) if declared else matcher.source_of(content)
        )
        if source["type"] == SourceType.APPLICATION:
            return source
        outsiders = matcher.outsiders_of(content, source)
        if declared and source["type"] == SourceType.MEMORY:  # that it drew on more, too
            outsiders = matcher.outsiders_of(content, matcher.source_of(content))
        if not declared and source["type"] in _UNTRACED:
            source = self._in_earlier_runs(content) or source
            outsiders = [*source.get("outsiders", ()), *outsiders]

        if parents := self._parents(content, source):
            source["memories"] = list(dict.fromkeys(parent.uid for parent in parents))
        inherited = (
            Outsider(type=outsider["type"], name=outsider["name"], link="inherited")
            for parent in parents
            for outsider in parent.outsiders
        )
        distinct: dict[tuple[str, str], Outsider] = {}
        for outsider in chain(outsiders, inherited):
            distinct.setdefault((outsider["type"], outsider["name"]), outsider)
        if distinct:
            source["outsiders"] = list(distinct.values())[:MAX_OUTSIDERS]
        return source

    def _support_of(self, content: str, source: Source) -> Support | None:
        if source["type"] in _VOUCHED_FOR:
            return None
        if "trace" in source:
            return Support.SUPPORTED
        declared = self._setting.declared
        # The agent may name a document, or a memory, that it did not show us.
        is_unseen = declared and source["type"] not in _UNTRACED and not self._shows(declared)
        may_doubt = not (is_unseen or self._setting.is_cut)
        support = self._assessor.support_of(content, may_doubt=may_doubt)
        has_looked_back = not declared and source["type"] in _UNTRACED
        if support in UNSUPPORTED and not has_looked_back and self._in_earlier_runs(content):
            return Support.SUPPORTED
        return support

    def _shows(self, declared: Source) -> bool:
        recalled = {known.record_id for known in self._recalled.values()}
        return recalled.issuperset(declared.get("derived_from", ())) and any(
            message.type == declared["type"] for message in self._matcher.messages
        )

    @cached_property
    def _assessor(self) -> Assessor:
        return Assessor(self._setting.messages, self._matcher, replaced=self._setting.replaced)

    def _parents(self, content: str, source: Source) -> Sequence[Known]:
        if self._setting.parents or not self._recalled:
            return self._setting.parents
        parts = [m.id for m in self._matcher.parts_of(content) if m.type == SourceType.MEMORY]
        return [k for k in self._recalled.values() if k.uid in (*parts, source.get("id"))]

    def _in_earlier_runs(self, content: str) -> Source | None:
        traces, matcher = self._earlier
        source = matcher.source_of(content, min_share=EARLIER_MIN_SHARE)
        if source["type"] in _UNTRACED:
            return None
        source["trace"] = traces[source["id"]]
        if outsiders := matcher.outsiders_of(content, source):
            source["outsiders"] = outsiders
        return source

    @cached_property
    def _earlier(self) -> tuple[dict[str, str], Matcher]:
        said = list(self._setting.earlier())
        messages = [m for m in candidates(m for _, m in said) if m.type != SourceType.MEMORY]
        return {message.id: trace for trace, message in reversed(said)}, Matcher(messages)


def _with_memories(messages: list[Message], recalled: dict[str, Known]) -> list[Message]:
    """Each recalled memory by itself, in place of the search result that listed them."""
    memories = [Message(SourceType.MEMORY, text, id=known.uid) for text, known in recalled.items()]
    others = [
        message
        for message in messages
        if message.type != SourceType.MEMORY or not any(text in message.text for text in recalled)
    ]
    return [*memories, *others]


def _with_evidence(declared: Source, content: str, matcher: Matcher) -> Source:
    """The passage too, if the message that the agent names is at hand."""
    stated = {
        k: v for k, v in declared.items() if k in ("type", "id", "name", "derived_from") and v
    }
    source: Source = {**stated, "inferred": False}  # type: ignore[typeddict-item]
    for message in matcher.messages:
        if (message.id, message.type) == (source.get("id"), source["type"]):
            shown = matcher.evidence_in(message, content)
            del shown["confidence"]
            return shown | source
    return source
