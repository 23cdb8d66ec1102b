"""Tries what only imports can check, in a process of its own, so that roles inherit nothing."""

import os
import signal
import sys
import traceback
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from hookkeeper import logs
from hookkeeper.errors import UserError
from hookkeeper.jobs.checked_code import CheckedCode
from hookkeeper.jobs.supervisor import fork, stop_with_parent
from hookkeeper.processing.registry import Registry
from hookkeeper.settings import Settings

_PATIENCE_SECONDS = 120
_ABOUT_THE_CODE = (ImportError, SyntaxError, NameError)
"""Their messages quote no values."""


@dataclass(frozen=True)
class Checked:
    code: CheckedCode = field(default_factory=CheckedCode)
    longest_timeout: float = 0
    """Of those that handlers set for themselves."""


def check_in_a_child(settings: Settings, *, handlers: bool) -> Checked:
    handlers = handlers and bool(settings.handlers)
    if not (handlers or settings.alerts.urls()):
        return Checked()
    answer, child_end = fork.Pipe(duplex=False)
    child = fork.Process(target=_check, args=(settings, handlers, child_end, os.getpid()))
    child.start()
    child_end.close()
    try:
        in_time = answer.poll(_PATIENCE_SECONDS)
        result = answer.recv() if in_time else "handlers: importing them takes over two minutes."
    except EOFError:
        result = "handlers: importing them ends the process."
    finally:
        answer.close()
        child.kill()  # A module may have started threads that never end.
        child.join()
    if not isinstance(result, Checked):
        raise UserError(result)
    return result


def load_here(settings: Settings) -> Registry:
    """For a command that needs the handlers itself."""
    try:
        return Registry.load(settings)
    except UserError:
        raise
    except Exception as error:
        raise UserError(_unloadable(error, settings)) from None


def _check(settings: Settings, handlers: bool, answer: Connection, parent: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # In a reload, it has the supervisor's handler.
    stop_with_parent(parent)
    try:
        if settings.alerts.urls():
            from hookkeeper.alerts.channels import check_urls

            check_urls(settings.alerts)
        answer.send(_load(settings) if handlers else Checked())
    except UserError as error:
        answer.send(str(error))
    except BaseException as error:
        answer.send(_unloadable(error, settings))


def _load(settings: Settings) -> Checked:
    before = set(sys.modules)
    timeouts = [handler.timeout or 0 for handler in Registry.load(settings).handlers.values()]
    code = CheckedCode.of(sys.modules.keys() - before, settings.handlers)
    return Checked(code, max(timeouts, default=0))


def _unloadable(error: BaseException, settings: Settings) -> str:
    return f"handlers: they could not be loaded. {_explain(error, settings)}"


def _explain(error: BaseException, settings: Settings) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in settings.handlers:
        return f"There is no module {error.name} in {settings.path.parent}."
    raised_in = list(traceback.walk_tb(error.__traceback__))[-1][0].f_globals.get("__name__")
    if os.isatty(2) or isinstance(error, _ABOUT_THE_CODE) or raised_in == Registry.__module__:
        return f"\n{traceback.format_exc(chain=False)}"
    # This goes to a log, and the module may have been handling its own secrets.
    return "{error} at {place}. Start it in a terminal to see more.".format(**logs.blame(error))
