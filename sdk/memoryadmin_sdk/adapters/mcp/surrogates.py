"""JavaScript writes half an emoji as `\\ud83d`, for which `mcp` refuses the whole message."""

import json
from typing import Any

from mcp.types import jsonrpc_message_adapter
from pydantic import ValidationError


def accept_lone_surrogates() -> None:
    """As U+FFFD, in this whole process. Every transport parses with this one object."""
    strictly = jsonrpc_message_adapter.validate_json

    def leniently(data: str | bytes, **options: Any) -> Any:
        try:
            return strictly(data, **options)
        except ValidationError as refusal:
            try:
                text = json.dumps(json.loads(data), ensure_ascii=False)
            except (ValueError, RecursionError):
                raise refusal from None
            mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return strictly(mended, **options)

    vars(jsonrpc_message_adapter)["validate_json"] = leniently
