"""Tries what only imports can check, in a process of its own, so that roles inherit nothing."""

import os
import traceback
from multiprocessing.connection import Connection

from hookkeeper import logs
from hookkeeper.errors import UserError
from hookkeeper.jobs.supervisor import fork
from hookkeeper.processing.registry import Registry
from hookkeeper.settings import Settings

_PATIENCE_SECONDS = 120
_ABOUT_THE_CODE = (ImportError, SyntaxError, NameError)
"""Their messages quote no values."""


def check_in_a_child(settings: Settings, *, handlers: bool) -> None:
    handlers = handlers and bool(settings.handlers)
    if not (handlers or settings.alerts.urls()):
        return
    answer, child_end = fork.Pipe(duplex=False)
    child = fork.Process(target=_check, args=(settings, handlers, child_end))
    child.start()
    child_end.close()
    try:
        in_time = answer.poll(_PATIENCE_SECONDS)
        problem = answer.recv() if in_time else "handlers: importing them takes over two minutes."
    except EOFError:
        problem = "handlers: importing them ends the process."
    finally:
        answer.close()
        child.kill()  # A module may have started threads that never end.
        child.join()
    if problem:
        raise UserError(problem)


def _check(settings: Settings, handlers: bool, answer: Connection) -> None:
    try:
        if settings.alerts.urls():
            from hookkeeper.alerts.channels import check_urls

            check_urls(settings.alerts)
        if handlers:
            Registry.load(settings)
    except UserError as error:
        answer.send(str(error))
    except BaseException as error:
        answer.send(f"handlers: they could not be loaded. {_explain(error, settings)}")
    else:
        answer.send(None)


def _explain(error: BaseException, settings: Settings) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in settings.handlers:
        return f"There is no module {error.name} in {settings.path.parent}."
    raised_in = list(traceback.walk_tb(error.__traceback__))[-1][0].f_globals.get("__name__")
    if os.isatty(2) or isinstance(error, _ABOUT_THE_CODE) or raised_in == Registry.__module__:
        return f"\n{traceback.format_exc(chain=False)}"
    # This goes to a log, and the module may have been handling its own secrets.
    return "{error} at {place}. Start it in a terminal to see more.".format(**logs.blame(error))
