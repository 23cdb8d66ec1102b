"""One action on many events: freeze the set, show it, then act on exactly that set."""

from hookkeeper.operations.bulk import acting, freezing
from hookkeeper.operations.bulk.control import cancel, start, tidy
from hookkeeper.operations.bulk.freezing import prepare, prepare_undo
from hookkeeper.store.bulk import find
from hookkeeper.store.tasks import RunningTask

__all__ = ["RUN_STEPS", "cancel", "find", "prepare", "prepare_undo", "run", "start", "tidy"]

RUN_STEPS = ("replay", "release")
"""The actions from which pages and the API leave superseded events out, unless told not to."""


def run(task: RunningTask) -> None:
    """The background part: freezing a large set, or acting on one."""
    if "cursor" in task.arguments:
        freezing.run(task)
    else:
        acting.run(task)
