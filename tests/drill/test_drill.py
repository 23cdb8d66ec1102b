import pytest

from tests.drill import faults
from tests.drill.run import drill


@pytest.mark.parametrize("setup", faults.FAULTS)
def test_no_fault_loses_an_event_repeats_an_effect_or_leaves_an_old_record(setup):
    assert drill(setup, deliveries=1500, repeats=1, seed=1) == []


def test_the_drill_catches_a_handler_that_credits_without_once_in():
    [problem] = drill(
        "sqlite", deliveries=200, repeats=1, seed=1, careless=True, faults=[faults.kill_a_receiver]
    )

    assert problem.startswith("Credits: ")
    assert "in excess" in problem
