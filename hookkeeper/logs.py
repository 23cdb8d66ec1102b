"""Structured logs on standard error: readable on a terminal, JSON otherwise.

An exception's message may quote a payload or a secret, so only its class and place are logged.
"""

import logging
import os
import select
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import structlog
from structlog.typing import EventDict

from hookkeeper import clock
from hookkeeper.text import clean

subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)
"""The event and step being worked on. Every line carries it, handlers' own lines too."""

_LONGEST_LINE = 4096
"""Linux keeps a write of this size to a pipe in one piece."""
# Below these levels they log URLs, statements or arguments. Apprise does at every level.
_LIBRARIES = dict.fromkeys(
    (
        *("aiohttp", "alembic", "asyncio", "authlib", "gunicorn", "httpcore"),
        *("httpx", "psycopg", "redis", "rq", "sqlalchemy", "uvicorn"),
    ),
    logging.WARNING,
) | {"apscheduler": logging.ERROR, "urllib3": logging.ERROR, "apprise": logging.CRITICAL + 1}
_NOT_THE_USERS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")),
    f"{Path(__file__).parent}/",
    "<",
)
_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "fields"}
_encoder = msgspec.json.Encoder(enc_hook=lambda value: f"<{type(value).__name__}>")
_logger = logging.getLogger("hookkeeper")


@dataclass
class _Style:
    readable: bool = False
    secrets: tuple[str, ...] = ()


_style = _Style()


def _to_logging(_logger: object, _level: str, entry: EventDict) -> Any:
    message, error = entry.pop("event"), entry.pop("exc_info", None)
    return (message,), {"exc_info": error, "extra": {"fields": entry}}


log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    _logger, [_to_logging], structlog.stdlib.BoundLogger, cache_logger_on_first_use=True
)


def configure(level: str = "info", format: str = "auto", secrets: Iterable[str] = ()) -> None:
    """Take over every logger and Python's last-resort hooks. `secrets` are blanked if seen."""
    _style.readable = format == "text" or (format == "auto" and os.isatty(2))
    _style.secrets = tuple(sorted({*secrets, *_style.secrets}, key=len, reverse=True))
    logging.basicConfig(level=level.upper(), handlers=[Handler()], force=True)
    logging.captureWarnings(True)
    for name, quietest in _LIBRARIES.items():
        logging.getLogger(name).setLevel(quietest)
    # For handlers that use structlog, whose own default prints exceptions with their variables.
    structlog.configure([_to_logging], logger_factory=structlog.stdlib.LoggerFactory())
    sys.excepthook = lambda _class, error, _trace: _uncaught(error)
    threading.excepthook = lambda report: _uncaught(report.exc_value)
    sys.unraisablehook = lambda report: _uncaught(report.exc_value)


def lines(message: str, rows: Iterable[dict[str, Any]], level: int = logging.INFO) -> None:
    """Write a line per row in one go: `logging` would cost more than storing the events."""
    if not _logger.isEnabledFor(level) or not (rows := list(rows)):
        return
    head = _head(level, message)
    if _style.readable:
        _write(b"".join([_render(head | row) for row in rows]))
    else:
        opening = b"\n" + _encoder.encode(head)[:-1] + b","
        _write((b"\n" + _encoder.encode_lines(rows)).replace(b"\n{", opening)[1:])


def blame(error: BaseException) -> dict[str, str]:
    """Return an error's class and place: the innermost in the user's own code, if there is one."""
    places = _places(error)
    users = [place for place in places if is_the_users(place)]
    found = {"error": type(error).__name__, "place": (users or places or [""])[-1]}
    driver = getattr(error, "orig", None)
    if code := getattr(driver, "sqlstate", None) or getattr(driver, "sqlite_errorname", None):
        found["code"] = str(code)
    return found


def is_the_users(path: str) -> bool:
    return not path.startswith(_NOT_THE_USERS)


def without_secrets(text: str) -> str:
    for secret in _style.secrets:
        text = text.replace(secret, "[secret]")
    return text


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = _head(record.levelno, _message(record)) | (subject.get() or {})
        if record.name != _logger.name:
            entry["logger"] = record.name
        if record.exc_info and (error := record.exc_info[1]):
            entry |= blame(error)
        fields = getattr(record, "fields", {})
        if not _is_a_librarys(record):
            fields = {k: v for k, v in vars(record).items() if k not in _RECORD_FIELDS} | fields
        extra = {key: _plain(value) for key, value in fields.items() if key not in entry}
        line = b""
        with suppress(TypeError, ValueError, RecursionError):  # JSON cannot hold every field.
            line = _render(entry | extra)
        while not 0 < len(line) <= _LONGEST_LINE and entry["message"]:
            line = _render(entry | {"truncated": True})
            entry["message"] = entry["message"][: len(entry["message"]) * 3 // 4]
        _write(line)


def _is_a_librarys(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in _LIBRARIES


def _message(record: logging.LogRecord) -> str:
    message = str(_plain(record.msg))
    # On a mismatch `logging` itself would print the arguments.
    with suppress(Exception):
        if isinstance(record.args, tuple) and record.args:
            message %= tuple(map(_plain, record.args))
        elif record.args:
            message %= record.args
    if record.exc_info and record.funcName == "log_exception":
        return "request failed"  # Flask names the path, which can hold a one-time link's token.
    if _is_a_librarys(record):
        message = message.partition("\n")[0]  # What follows is a traceback or an object.
    with suppress(Exception):  # As in: logger.error(f"Failed: {error}")
        if (error := sys.exception()) and len(text := str(error)) > 3:
            message = message.replace(text, type(error).__name__)
    return clean(without_secrets(message), _LONGEST_LINE)


def _plain(value: object) -> object:
    if isinstance(value, BaseException):
        return type(value).__name__
    return clean(without_secrets(value), _LONGEST_LINE) if isinstance(value, str) else value


def _places(error: BaseException) -> list[str]:
    frames = traceback.walk_tb(error.__traceback__)
    return [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]


def _uncaught(error: BaseException | None) -> None:
    if isinstance(error, Exception):
        log.error("uncaught error", **blame(error), stack=_places(error)[-20:])


def _head(level: int, message: str) -> dict[str, Any]:
    time = clock.as_datetime(clock.now()).isoformat(timespec="milliseconds")
    return {"time": time, "level": logging.getLevelName(level).lower(), "message": message}


def _render(entry: dict[str, Any]) -> bytes:
    if not _style.readable:
        return without_secrets(_encoder.encode(entry).decode()).encode() + b"\n"
    (_, time), (_, level), (_, message), *details = entry.items()
    words = [time[11:19], f"{level:<7}", message if message.isprintable() else repr(message)]
    words += [f"{key}={_word(value)}" for key, value in details]
    return without_secrets(" ".join(words)).encode() + b"\n"


def _word(value: object) -> str:
    """Quoted where need be, so that text from outside can forge no field, line or escape code."""
    text = value if isinstance(value, str) else _encoder.encode(value).decode()
    return text if text.isprintable() and " " not in text else repr(text)


def _write(text: bytes) -> None:
    """Write whole lines, in pieces that a pipe shared with other processes keeps together."""
    start = 0
    with suppress(OSError):  # A full disk or a closed pipe must not fail a stored delivery.
        while start < len(text):
            end = text.rfind(b"\n", start, start + select.PIPE_BUF)
            start += os.write(2, text[start : (end if end >= 0 else text.find(b"\n", start)) + 1])
