"""What Slack and webhooks share: posting JSON, and what each answer means."""

from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone
from django.utils.http import parse_http_date_safe

from memoryadmin.core import outbound
from memoryadmin.core.errors import Refused
from memoryadmin.notifications.failures import Undelivered

TRY_LATER = {408, 425, 429}
MAX_WAIT_SECONDS = 86400


def post_json(
    url: str,
    body: bytes,
    *,
    headers: Mapping[str, str] | None = None,
    reasons: Mapping[bytes, str] | None = None,
) -> None:
    """`reasons` explains the answers that we know. Others are not shown: they may echo the URL."""
    try:
        answer = outbound.post(url, body, {"Content-Type": "application/json", **(headers or {})})
    except Refused as refusal:
        raise Undelivered(str(refusal), permanent=True) from None
    except outbound.Unreachable as silence:
        raise Undelivered(str(silence)) from None
    if 200 <= answer.status < 300:
        return
    reason = (reasons or {}).get(answer.body.strip(), "")
    if 300 <= answer.status < 400:
        reason = "Redirects are not followed."
    raise Undelivered(
        f"The receiver answered {answer.status}. {reason}".strip(),
        permanent=answer.status < 500 and answer.status not in TRY_LATER,
        retry_after=wait_asked_for(answer.headers.get("Retry-After", "")),
    )


def wait_asked_for(retry_after: str) -> timedelta:
    """The header is a number of seconds or a date."""
    try:
        seconds = int(retry_after)
    except ValueError:
        seconds = (parse_http_date_safe(retry_after) or 0) - int(timezone.now().timestamp())
    return timedelta(seconds=min(max(seconds, 0), MAX_WAIT_SECONDS))
