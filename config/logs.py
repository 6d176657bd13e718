"""Log lines, as text or JSON. An exception shows its type and stack but not its words, which may quote a message."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = dict(getattr(record, "fields", {}))
    if record.exc_info and (error := record.exc_info[1]):
        fields |= {"error": type(error).__name__, "stack": "".join(traceback.format_tb(error.__traceback__))}
    return fields


def _message(record: logging.LogRecord) -> str:
    # Daphne passes the exception as an argument too.
    if isinstance(record.args, tuple):
        record.args = tuple(type(arg).__name__ if isinstance(arg, BaseException) else arg for arg in record.args)
    return record.getMessage()


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        stack = fields.pop("stack", "")
        pairs = [f"{name}={value}" for name, value in fields.items()]
        line = " ".join([_time(record), record.levelname, _message(record), *pairs])
        return f"{line}\n{stack}".rstrip()


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {"time": _time(record), "level": record.levelname, "logger": record.name, "message": _message(record)}
        return json.dumps(head | _fields(record), default=str)
