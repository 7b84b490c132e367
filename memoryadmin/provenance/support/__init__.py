"""Whether a conversation bears a memory out. `training/support` has what it learned from."""

from collections.abc import Sequence
from functools import cached_property

from memoryadmin.ledger.words import SourceType, Support
from memoryadmin.provenance import embeddings
from memoryadmin.provenance.context import OUTSIDE
from memoryadmin.provenance.matcher import MIN_SIMILARITY, Matcher
from memoryadmin.provenance.sentences import stems
from memoryadmin.provenance.support.claims import Claim
from memoryadmin.provenance.support.comparison import Comparison, swaps_a_detail
from memoryadmin.provenance.support.languages import Languages
from memoryadmin.provenance.support.tables import tables
from memoryadmin.provenance.support.turns import Conversation
from memoryadmin.traces.dialects.base import Message

PLAINLY_SAID, ECHOED = 0.8, 0.5  # shares of a memory's words, in one turn
IN_PROMPT, BY_MODEL = 0.55, 0.2  # the weighted shares that name a cause
MAX_BY_MEANING = 4  # of a document's parts, so that a long one does not hold up the gate

_FIRST_HAND = (SourceType.USER_MESSAGE, SourceType.PERSON, *OUTSIDE)


class Assessor:
    """For any number of texts. `matcher` has read the same messages, and the recalled memories."""

    def __init__(
        self, messages: Sequence[Message], matcher: Matcher, *, replaced: str = ""
    ) -> None:
        """`replaced` is the text that the write takes out. Words that it keeps need no support."""
        self._conversation = Conversation(messages, matcher)
        self._settled = set(stems(replaced)).union(*matcher.speakers.values())
        self._may_embed = MAX_BY_MEANING

    def support_of(self, content: str, *, may_doubt: bool = True) -> Support | None:
        """None if we cannot tell. Without `may_doubt`, it only looks for the memory's own words."""
        if not any(turn.type in _FIRST_HAND for turn in self._conversation.turns):
            return None
        if not (claim := Claim.of(content, without=self._settled)).stems:
            return None
        if is_plainly_said(claim, self._conversation):
            return Support.SUPPORTED
        if not may_doubt or self._conversation.is_cut or not any(map(str.isalpha, claim.stems)):
            return None
        if not self._languages.are_all_that_of(claim.text):
            return None
        comparison = Comparison(claim, self._conversation, tables().lexicon)
        return self._cause(comparison) if self._doubts(claim, comparison) else Support.SUPPORTED

    def _doubts(self, claim: Claim, comparison: Comparison) -> bool:
        if comparison.has_nothing_in_common():
            model = self._model_for(claim)
            return not model or comparison.by_meaning(model)["meaning"] < MIN_SIMILARITY
        learned, measures = tables(), comparison.by_words()
        limits = learned.long if self._conversation.is_long else learned.short
        doubt = learned.by_words.doubt(measures)
        is_unsure = limits.surely_supported < doubt < limits.surely_unsupported
        if is_unsure and not swaps_a_detail(measures) and (model := self._model_for(claim)):
            measures |= comparison.by_meaning(model)
            return learned.by_meaning.doubt(measures) > limits.by_meaning
        return doubt > limits.by_words

    def _model_for(self, claim: Claim) -> embeddings.Model | None:
        """It is slow, and knows only English."""
        if not (self._may_embed and self._languages.is_english(claim.text)):
            return None
        self._may_embed -= 1
        return embeddings.model()

    def _cause(self, comparison: Comparison) -> Support:
        if any(comparison.share(words) >= IN_PROMPT for words in self._conversation.instructions):
            return Support.FROM_PROMPT
        if any(
            comparison.added_by(turn.words.all) >= BY_MODEL for turn in self._conversation.replies
        ):
            return Support.SAID_BY_MODEL
        return Support.NEVER_SAID

    @cached_property
    def _languages(self) -> Languages:
        return Languages([t for t in self._conversation.turns if t.type != SourceType.MODEL])


def is_plainly_said(claim: Claim, conversation: Conversation) -> bool:
    """The common case: one turn states nearly all of its words, and the model had not."""
    wanted = set(claim.stems)
    for turn in conversation.turns:
        if turn.type == SourceType.MODEL:
            if len(wanted & turn.words.stated) >= ECHOED * len(wanted):
                return False
        elif len(wanted & turn.words.stated) >= PLAINLY_SAID * len(wanted):
            lacking = wanted - turn.words.stated
            if not lacking or lacking.isdisjoint([*claim.names, *claim.numbers]):
                return True
    return False
