"""Log lines that hold nothing of what people said, since no erasure could reach them there."""

import copy
import json
import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

from django.db import InterfaceError, OperationalError
from kombu.exceptions import KombuError

_TOKEN = re.compile(r"(/(?:enter|sign-in|join)/)[\w-]{20,}")  # a link that signs someone in
_KNOWN_LOGGERS = {"memoryadmin", "memoryadmin_sdk", "celery", "django", "kombu", "opentelemetry"}
# These tell of a machine. Any other error's message may quote a row or a request.
_OF_MACHINES = (OperationalError, InterfaceError, KombuError, OSError)


class Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        head = "{time} {level} {logger}: {message}".format_map(entry)
        fields = [f"{name}={value}" for name, value in getattr(record, "fields", {}).items()]
        return "\n".join([" ".join([head, *fields]), *entry.get("error", ())])


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_entry(record) | getattr(record, "fields", {}))


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    record, error = copy.copy(record), record.exc_info[1] if record.exc_info else None
    if isinstance(record.args, tuple):
        record.args = tuple(_named(a) if isinstance(a, BaseException) else a for a in record.args)
    elif record.args and "exc" in record.args:  # Celery's, which has the error as text
        record.args = {**record.args, "exc": _named(error) if error else ""}
    if record.name.partition(".")[0] not in _KNOWN_LOGGERS:
        record.msg, record.args = f"See {record.filename}:{record.lineno}.", None
    entry: dict[str, Any] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "message": _TOKEN.sub(r"\1[token]", record.getMessage()),
    }
    if error:
        frames = traceback.extract_tb(error.__traceback__)
        entry["error"] = [
            *(f"  {f.filename}:{f.lineno} in {f.name}" for f in frames),
            _named(error),
        ]
    return entry


def _named(error: BaseException) -> str:
    told = str(error).partition("\n")[0] if isinstance(error, _OF_MACHINES) else ""
    return type(error).__name__ + (told and f": {told}")
