from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from hookkeeper import clock
from hookkeeper.store import processes, tasks
from hookkeeper.store.database import transaction


def in_parallel(sandbox, write):
    def run(_):
        with sandbox.app.app_context(), transaction():
            return write()

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(run, range(4)))


def test_of_several_schedulers_one_gets_each_turn(sandbox):
    for period, winners in [(1, 1), (1, 0), (2, 1), (1, 0)]:
        assert sum(in_parallel(sandbox, partial(processes.start_chore, "a", period))) == winners


def test_a_chore_goes_on_once_a_clock_that_ran_ahead_is_corrected(sandbox):
    for period, winners in [(1, 1), (400, 1), (2, 1), (2, 0), (3, 1)]:
        assert sum(in_parallel(sandbox, partial(processes.start_chore, "a", period))) == winners


def test_a_keyed_task_is_submitted_once_and_claimed_once(sandbox):
    assert len(set(in_parallel(sandbox, lambda: tasks.submit("kind", {}, "night")))) == 1

    claims = in_parallel(sandbox, lambda: tasks.claim("kind", clock.now(), clock.now() + 30))
    assert claims.count(None) == 3


def test_a_task_resumes_from_its_checkpoint_and_its_old_worker_is_stopped(sandbox):
    now = clock.now() + 1
    with sandbox.app.app_context(), transaction():
        tasks.submit("kind", {})
        first = tasks.claim("kind", now, now + 30)
        first.save({"page": 2})
    with sandbox.app.app_context():
        with transaction():
            second = tasks.claim("kind", now + 31, now + 60)

        assert second.checkpoint == {"page": 2}
        with pytest.raises(tasks.TaskStopped):
            first.save({"page": 3})
