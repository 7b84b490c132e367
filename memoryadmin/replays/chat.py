"""The Chat Completions protocol. No error quotes the endpoint, which may echo a key or a prompt."""

import json
import re
import time
from datetime import timedelta
from typing import Any, NamedTuple

import orjson

from memoryadmin.core import outbound
from memoryadmin.core.errors import Refused
from memoryadmin.notifications.channels.http_post import TRY_LATER, wait_asked_for
from memoryadmin.replays.models import Endpoint
from memoryadmin.traces.dialects.values import as_dict

TIMEOUT_SECONDS = 120.0
MAX_ANSWER_BYTES = 2**20
NOT_AN_ANSWER = "The endpoint's answer is not in the Chat Completions format."

# Servers differ in which of these they take. One that is refused is left out from then on.
_OPTIONS = ("max_tokens", "store", "temperature", "top_p", "response_format")
_TOO_LONG = "The conversation is too long for this model."
_NO_CREDIT = "The account has no credit left."
_BY_CODE = {
    "context_length_exceeded": _TOO_LONG,
    "exceed_context_size_error": _TOO_LONG,
    "insufficient_quota": _NO_CREDIT,
    "model_not_found": "It has no model of this name.",
}
_BY_STATUS = {
    **dict.fromkeys(range(300, 400), "Redirects are not followed."),
    400: "It does not accept this request.",
    401: "Check the API key.",
    403: "Check that the API key may use this model.",
    404: "Check the address and the model's name.",
    413: _TOO_LONG,
    429: "Its rate limit was reached.",
}

Request = dict[str, Any]  # `messages`, and any options


class ToolRequest(NamedTuple):
    name: str
    arguments: str  # meant to be JSON


class Reply(NamedTuple):
    text: str
    calls: list[ToolRequest]
    is_cut: bool = False
    tokens: int | None = None


class Failure(Exception):
    """The call gave no usable answer. Other calls of the same replay would fail alike."""

    tokens: int | None = None  # that it used, if known


class Nonsense(Failure):
    """This one answer cannot be read."""


class TryLater(Failure):
    def __init__(self, reason: str, wait: timedelta = timedelta()) -> None:
        super().__init__(reason)
        self.wait = wait


class Unsupported(Failure):
    def __init__(self, option: str) -> None:
        super().__init__(f"The endpoint does not take the option {option}.")
        self.option = option


def encoded(request: Request) -> bytes:
    return json.dumps(request, ensure_ascii=False).encode(errors="replace")


def _body_of(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    # Some servers ignore the limit's newer name, and some of OpenAI's models refuse the older.
    limit = "max_completion_tokens" if "max_tokens" in endpoint.unsupported else "max_tokens"
    body = {"model": endpoint.model, **request, limit: endpoint.answer_tokens, "store": False}
    return {name: value for name, value in body.items() if name not in endpoint.unsupported}


def attempt(endpoint: Endpoint, request: Request, seconds: float | None = None) -> Reply | Failure:
    """It does not use the database, so any thread may call it."""
    try:
        return _complete(endpoint, request, seconds or TIMEOUT_SECONDS)
    except Failure as failure:
        return failure


def _complete(endpoint: Endpoint, request: Request, seconds: float) -> Reply:
    body, headers = _body_of(endpoint, request), {"Content-Type": "application/json"}
    if endpoint.key:
        headers["Authorization"] = f"Bearer {endpoint.key}"
    began = time.monotonic()
    try:
        answer = outbound.post(
            f"{endpoint.address}/chat/completions",
            encoded(body),
            headers,
            seconds=seconds,
            max_bytes=MAX_ANSWER_BYTES + 1,
        )
    except Refused as refusal:
        raise _unbilled(Failure(str(refusal))) from None
    except outbound.Unreachable as silence:
        raise TryLater(str(silence)) from None
    if answer.status != 200:
        raise _unbilled(_failure_in(answer, body))
    if time.monotonic() - began >= seconds:
        raise TryLater(f"The answer was not complete within {seconds:g} seconds.")
    if len(answer.body) > MAX_ANSWER_BYTES:
        raise Nonsense(f"The answer is larger than the limit of {MAX_ANSWER_BYTES // 2**20} MiB.")
    return _reply_in(answer.body, endpoint.key)


def _unbilled(failure: Failure) -> Failure:
    failure.tokens = 0
    return failure


def _failure_in(answer: outbound.Answer, sent: Request) -> Failure:
    status, text = answer.status, answer.body.decode(errors="replace")
    error = as_dict(as_dict(text).get("error"))
    known = _BY_CODE.get(str(error.get("code"))) or _BY_CODE.get(str(error.get("type")))
    if status in (400, 422) and not known:
        # Only the start, since the rest may repeat our request.
        named = re.findall(r"['\"`](\w+)\\?['\"`](?!: ?(?:false|[\d{]))", text[:300])
        for option in [error.get("param"), *named]:
            # The limit on tokens must not be lost to a server that only finds it too high.
            is_replaceable = option != "max_tokens" or "max_completion_tokens" in text
            if option in _OPTIONS and option in sent and is_replaceable:
                return Unsupported(option)
    reason = f"The endpoint answered {status}. {known or _BY_STATUS.get(status, '')}".strip()
    if (status >= 500 or status in TRY_LATER) and not known:
        return TryLater(reason, wait_asked_for(answer.headers.get("Retry-After", "")))
    return Failure(reason)


def _reply_in(body: bytes, key: str | None) -> Reply:
    if key and len(key) >= 8:  # a shorter one is a placeholder, and may be a common word
        body = body.replace(key.encode(), b"[masked key]")
    try:
        whole = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise Nonsense(NOT_AN_ANSWER) from None
    match whole:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            tokens = as_dict(whole.get("usage")).get("total_tokens")
            calls = message.get("tool_calls") or []
            if isinstance(calls, list):
                return Reply(
                    _text_of(message.get("content") or message.get("refusal")),
                    [_tool_request(call) for call in calls],
                    choice.get("finish_reason") in ("length", "content_filter"),
                    tokens if type(tokens) is int and 0 < tokens < 10**8 else None,
                )
    raise Nonsense(NOT_AN_ANSWER)


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(as_dict(part).get("text", "")) for part in content)
    if isinstance(content, str | None):
        return content or ""
    raise Nonsense(NOT_AN_ANSWER)


def _tool_request(call: Any) -> ToolRequest:
    match call:
        case {"function": {"name": str(name), "arguments": str(arguments)}}:
            return ToolRequest(name, arguments or "{}")
        case {"function": {"name": str(name), "arguments": dict(arguments)}}:
            return ToolRequest(name, orjson.dumps(arguments).decode())
    raise Nonsense(NOT_AN_ANSWER)
