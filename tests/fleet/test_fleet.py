from tests.fleet.run import run_fleet


def test_separate_installations_act_as_one_while_machines_are_killed():
    assert run_fleet(size=2, deliveries=1500, rounds=1, seed=1) == []
