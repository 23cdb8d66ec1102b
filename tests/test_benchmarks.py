from contextlib import ExitStack

import pytest

from benchmarks.contenders import Hookkeeper
from benchmarks.stage import CheckFailed, Stage
from benchmarks.trial import Trial


def test_the_benchmark_rejects_a_run_that_lost_an_event_or_repeated_an_effect(closing):
    cleanup = closing(ExitStack())
    stage = Stage(cleanup, "sqlite", "once", delay=0, concurrency=None)
    trial = Trial(Hookkeeper(stage, cleanup))
    trial.contender.start_all()
    trial.send(20)
    trial.check()

    stage.notes.write_text(stage.notes.read_text() * 2)
    with pytest.raises(CheckFailed, match="20 were acted on in excess"):
        trial.check()

    trial.acknowledged[0] = "lost"
    with pytest.raises(CheckFailed, match="1 were not finished"):
        trial.check()
