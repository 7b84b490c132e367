"""The tokens that a span says its model call used. One span may mix several dialects' names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from memoryadmin.ledger.words import EVALUATION
from memoryadmin.traces.dialects.values import as_dict, first_id
from memoryadmin.traces.spans import Span

MAX_TOKENS = 10**10  # a larger count is a sender's mistake, and sums of such could overflow

_INPUT = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
)
_OUTPUT = (
    *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    *("ai.usage.outputTokens", "ai.usage.completionTokens"),
)
_MLFLOW, _LANGFUSE = "mlflow.chat.tokenUsage", "langfuse.observation.usage_details"
_ANY = frozenset((*_INPUT, *_OUTPUT, _MLFLOW, _LANGFUSE))
_MODEL = (
    *("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name"),
    *("ai.response.model", "ai.model.id", "langfuse.observation.model.name", "mlflow.llm.model"),
)


class Tokens(NamedTuple):
    input: int  # with those that were cached
    output: int  # with those of reasoning
    model: str
    response_id: str


def tokens_of(span: Span) -> Tokens | None:
    """None if it states no count above zero. Runs for every span, so it must be cheap."""
    told = span.attributes
    if span.is_log and span.events and span.name != EVALUATION:  # a judge's count is not its span's
        told = span.events[0]["attributes"]
    if _ANY.isdisjoint(told):
        return None
    given, made = _count(told, *_INPUT), _count(told, *_OUTPUT)
    if not (given or made):
        given, made = _from_json(told)
    if not (given or made):
        return None
    model = first_id(told, *_MODEL).strip('"')  # MLflow sends each value as JSON
    return Tokens(given, made, model, first_id(told, "gen_ai.response.id", "ai.response.id"))


def _from_json(told: Mapping[str, Any]) -> tuple[int, int]:
    if usage := as_dict(told.get(_MLFLOW)):
        return _count(usage, "input_tokens"), _count(usage, "output_tokens")
    # Langfuse has OpenAI's totals, or parts that add up, such as `input` and `input_cached_tokens`.
    usage = as_dict(told.get(_LANGFUSE))
    given, made = (
        _count(usage, total) or sum(_count(usage, name) for name in usage if side in name)
        for total, side in (("prompt_tokens", "input"), ("completion_tokens", "output"))
    )
    return min(given, MAX_TOKENS), min(made, MAX_TOKENS)


def _count(told: Mapping[str, Any], *keys: str) -> int:
    for key in keys:
        value = told.get(key)
        if type(value) is str and value.isdecimal() and len(value) < 12:
            value = int(value)
        if (type(value) is int or type(value) is float) and 0 < value <= MAX_TOKENS:
            return int(value)
    return 0
