"""Structured logs on standard error: readable on a terminal, JSON otherwise."""

import logging
import sys
import traceback
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

import msgspec
import structlog
from structlog.typing import EventDict

from hookkeeper import clock

log: structlog.stdlib.BoundLogger = structlog.stdlib.get_logger("hookkeeper")

subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)
"""The event and step being worked on. Every line carries it, handlers' own lines too."""


def configure() -> None:
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=_format))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for chatty in ("alembic", "apscheduler", "httpx", "rq"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


def lines(message: str, rows: Iterable[dict[str, Any]]) -> None:
    """Write a line per row in one go: `logging` would cost more than storing the events."""
    if logging.getLogger("hookkeeper").isEnabledFor(logging.INFO):
        head = {"time": _time(), "level": "info", "message": message}
        sys.stderr.write("".join([f"{_render(head | row)}\n" for row in rows]))


def blame(error: BaseException) -> dict[str, str]:
    """Return an error's class and place. Its message may quote a payload or a secret."""
    frames = list(traceback.walk_tb(error.__traceback__))
    place = f"{frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else ""
    return {"error": type(error).__name__, "place": place}


def _format(_logger: object, level: str, entry: EventDict) -> str:
    error = entry.pop("exc_info", None)
    if isinstance(error, tuple) and error[1]:
        entry.update(blame(error[1]))
    head = {"time": _time(), "level": level, "message": entry.pop("event")}
    return _render({**head, **(subject.get() or {}), **entry})


def _time() -> str:
    return clock.as_datetime(clock.now()).isoformat(timespec="milliseconds")


def _render(entry: dict[str, Any]) -> str:
    if not _ON_TERMINAL:
        return _encode(entry).decode()
    time, level, message, *_ = entry.values()
    details = [f"{key}={_encode(value).decode()}" for key, value in list(entry.items())[3:]]
    return " ".join([time[11:19], f"{level:<7}", str(message), *details])


_encode = msgspec.json.Encoder(enc_hook=str).encode
_ON_TERMINAL = sys.stderr.isatty()
