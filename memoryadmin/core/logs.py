import logging
import re

_TOKEN = re.compile(r"(/(?:enter|sign-in|join)/)[\w-]{20,}")


class WithoutTokens(logging.Formatter):
    """An error's message quotes the path, which can be a link that signs someone in."""

    def format(self, record: logging.LogRecord) -> str:
        return _TOKEN.sub(r"\1[token]", super().format(record))
