import tomllib

from tests.docs.examples import examples
from tests.support.events import paid

HAND_OVER, HAND_BACK, DAY = 1799078400, 1801472400, 86400


def test_moving_over_and_back_fulfils_each_event_once(make_sandbox):
    settings = [
        tomllib.loads(block)["sources"]["stripe"] for block in examples("docs/cutover.md", "toml")
    ]
    guards = ["is_mine = lambda event: True", *examples("docs/cutover.md", "python")]
    created_in_each_stage = [
        [HAND_OVER - DAY],
        [HAND_OVER - 1, HAND_OVER, HAND_OVER + DAY],
        [HAND_BACK - 1, HAND_BACK, HAND_BACK + DAY],
    ]
    events, by_old_endpoint, by_hookkeeper = [], set(), []

    for keys, guard, times in zip(settings, guards, created_in_each_stage, strict=True):
        sandbox = make_sandbox(sources={"stripe": {"provider": "stripe", **keys}})
        sandbox.handler("stripe", "*", name="fulfil")(lambda e, _: by_hookkeeper.append(e.event_id))
        exec(guard, old_endpoint := {})
        events += [paid(created, created=created) for created in times]
        for event in events:  # Earlier ones come again, and someone replays them all.
            sandbox.send("stripe", event)
            sandbox.act("replay", event["id"])
            if old_endpoint["is_mine"](event):
                by_old_endpoint.add(event["id"])
        sandbox.drain()

    assert sorted([*by_old_endpoint, *by_hookkeeper]) == [event["id"] for event in events]
    assert by_hookkeeper == [f"evt_{at}" for at in (HAND_OVER, HAND_OVER + DAY, HAND_BACK - 1)]
