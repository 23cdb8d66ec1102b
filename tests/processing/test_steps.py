import gc
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from weakref import ref

import pytest
from sqlalchemy.exc import DBAPIError

from hookkeeper import PermanentError, clock
from hookkeeper.operations import lanes
from hookkeeper.processing import intake, preparing
from hookkeeper.store import sql, steps
from hookkeeper.store.database import transaction
from hookkeeper.testing import Sandbox, stripe_event
from tests.support.events import outcomes, paid


def recording(sandbox, name="fulfil", types="invoice.*", error=None, **options):
    """Declare a handler, and return the list of the events that it gets."""
    seen = []

    @sandbox.handler("stripe", types, name=name, **options)
    def note(event, ctx):
        seen.append(event.event_id)
        if error:
            raise error[0]

    return seen


def test_a_resent_event_is_acknowledged_but_handled_once(sandbox):
    seen = recording(sandbox)

    assert [sandbox.send("stripe", paid(1)).status_code for _ in range(2)] == [200, 200]
    sandbox.drain()

    assert seen == ["evt_1"]
    assert sandbox.event("evt_1").state == "done"


def test_an_event_that_no_step_matches_is_recorded(sandbox):
    recording(sandbox, types="charge.*")
    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert sandbox.event("evt_1").state == "recorded"
    assert sandbox.record("stripe", "invoice", "in_1").status == "paid"


def test_failures_are_retried_with_jitter_and_then_dead(make_sandbox):
    sandbox = make_sandbox(retry_delays=[100, 1000])
    recording(sandbox, error=[ValueError("no \x00 stock \ud83d")])
    for number in range(5):
        sandbox.send("stripe", paid(number))
    sandbox.drain()
    assert sandbox.event("evt_0").state == "retrying"

    sandbox.drain(retries=True)

    events = [sandbox.event(f"evt_{number}") for number in range(5)]
    gaps = [[b.started_at - a.started_at for a, b in pairwise(e.attempts)] for e in events]
    assert {event.state for event in events} == {"dead"}
    assert all(80 <= first < 150 and 800 <= second < 1230 for first, second in gaps)
    assert len({round(second, -1) for _, second in gaps}) > 1
    attempt = events[0].attempts[0]
    assert (attempt.error_class, attempt.error) == ("ValueError", "no \ufffd stock \ufffd")
    assert "raise error[0]" in attempt.traceback


@pytest.mark.parametrize(
    ("error", "state"), [(PermanentError("no"), "dead"), (SystemExit(1), "retrying")]
)
def test_only_a_permanent_error_skips_the_retries(sandbox, error, state):
    recording(sandbox, error=[error])
    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert sandbox.event("evt_1").state == state


def test_replay_runs_the_failed_step_and_new_ones_but_not_the_one_that_succeeded(sandbox):
    errors = [PermanentError("bug")]
    fine, broken = recording(sandbox, "fine"), recording(sandbox, "broken", error=errors)
    sandbox.send("stripe", paid(1))
    sandbox.drain()
    errors.clear()
    added = recording(sandbox, "added")

    assert sandbox.act("replay", "evt_1") is None
    sandbox.drain()
    assert [len(seen) for seen in (fine, broken, added)] == [1, 2, 1]
    assert sandbox.event("evt_1").state == "done"

    sandbox.act("replay", "evt_1", again=True)
    sandbox.drain()
    assert [len(seen) for seen in (fine, broken, added)] == [2, 3, 2]


def test_an_event_that_keeps_failing_does_not_hold_up_others_about_its_object(sandbox):
    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        assert event.event_id != "evt_1"

    sandbox.send("stripe", paid(1))
    sandbox.send("stripe", paid(2, invoice=1))
    sandbox.drain()

    assert [sandbox.event(f"evt_{n}").state for n in (1, 2)] == ["retrying", "done"]


def test_a_held_event_touches_nothing_until_it_is_released(sandbox):
    seen = recording(sandbox)
    sandbox.send("stripe", paid(1, livemode=False))
    sandbox.drain()
    assert "held" in sandbox.act("replay", "evt_1")
    sandbox.act("discard", "evt_1")
    sandbox.act("undo-discard", "evt_1")
    sandbox.drain()
    assert (sandbox.event("evt_1").state, seen) == ("held", [])
    assert sandbox.record("stripe", "invoice", "in_1") is None

    sandbox.act("release", "evt_1")
    sandbox.drain()

    assert (sandbox.event("evt_1").state, seen) == ("done", ["evt_1"])
    assert sandbox.record("stripe", "invoice", "in_1").status == "paid"


def test_an_event_without_an_id_touches_no_record(sandbox):
    sandbox.send("stripe", paid(1) | {"id": None})
    sandbox.drain()

    assert sandbox.record("stripe", "invoice", "in_1") is None


def test_a_dead_letter_stops_a_waiting_step_but_loses_to_a_running_one(sandbox):
    refusals = []

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        refusals.append(sandbox.act("dead-letter", event.event_id))
        refusals.append(sandbox.act("replay", event.event_id, again=True))

    sandbox.send("stripe", paid(1))
    sandbox.send("stripe", paid(2))
    assert sandbox.act("dead-letter", "evt_1") is None
    sandbox.drain()

    assert (sandbox.event("evt_1").state, outcomes(sandbox, "evt_1")) == ("dead", [])
    assert (sandbox.event("evt_2").state, outcomes(sandbox, "evt_2")) == ("done", ["succeeded"])
    assert ["running it now" in refusal for refusal in refusals] == [True, True]


def test_a_running_step_also_wins_when_it_started_as_its_event_was_taken_up(sandbox):
    refusals = []

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        if event.event_id == "evt_1":
            sandbox.send("stripe", paid(2))
        else:
            refusals.append(sandbox.act("discard", "evt_2"))

    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert "running it now" in refusals[0]
    assert sandbox.event("evt_2").state == "done"


def test_a_worker_presumed_dead_cannot_overwrite_a_newer_attempt(sandbox):
    calls = []

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        calls.append(event.event_id)
        if len(calls) == 1:
            sandbox.advance(31)
            sandbox.drain()  # Another worker rescues the step and finishes it.
            raise PermanentError("too late")

    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert sandbox.event("evt_1").state == "done"
    assert outcomes(sandbox, "evt_1") == ["interrupted", "succeeded"]


def test_a_step_is_not_claimed_while_another_about_its_object_runs(sandbox):
    running, overlaps = set(), []

    @sandbox.handler("stripe", "*", name="one")
    @sandbox.handler("stripe", "*", name="other")
    def fulfil(event, ctx):
        overlaps.append(event.object["id"] in running)
        running.add(event.object["id"])
        sandbox.drain()  # A second worker.
        running.discard(event.object["id"])

    for number in (1, 2, 3):
        sandbox.send("stripe", paid(number, invoice=1))
    sandbox.drain()

    assert overlaps == [False] * 6


def test_a_step_does_not_start_with_its_new_event_while_its_object_is_busy(sandbox):
    seen = []

    @sandbox.handler("stripe", "invoice.paid")
    def quick(event, ctx):
        seen.append(event.event_id)
        if event.event_id == "evt_1":  # The worker now knows this handler to be quick.
            sandbox.send("stripe", paid(2, invoice=9))
            sandbox.send("stripe", paid(3))

    @sandbox.handler("stripe", "invoice.sent")
    def busy(event, ctx):
        sandbox.send("stripe", paid(1))
        sandbox.drain()  # A second worker.
        seen.append("in_9 is free")

    sandbox.send("stripe", stripe_event("invoice.sent", {"id": "in_9"}))
    sandbox.drain()

    assert seen == ["evt_1", "evt_3", "in_9 is free", "evt_2"]


@pytest.mark.parametrize("lane", ["*", "fulfil"])
def test_a_step_does_not_start_with_its_new_event_once_its_handler_is_paused(sandbox, lane):
    @sandbox.handler("stripe", "*", name="fulfil")
    def fulfil(event, ctx):
        with sandbox.app.app_context():
            lanes.set_paused(lane, True, "test", {"fulfil"})
        sandbox.send("stripe", paid(2))

    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert [sandbox.event(f"evt_{n}").state for n in (1, 2)] == ["done", "pending"]


def test_a_paused_handler_waits_and_loses_no_retries(make_sandbox):
    sandbox = make_sandbox(retry_delays=[])
    paused, other = recording(sandbox, "paused"), recording(sandbox, "other")
    with sandbox.app.app_context():
        lanes.set_paused("*", True, "test", set())
        lanes.set_paused("other", False, "test", {"other"})
    sandbox.send("stripe", paid(1))
    sandbox.advance(10**6)
    sandbox.drain(retries=True)
    assert (paused, other, sandbox.event("evt_1").state) == ([], ["evt_1"], "pending")

    with sandbox.app.app_context():
        lanes.set_paused("*", False, "test", set())
    sandbox.drain()

    assert (paused, sandbox.event("evt_1").state) == (["evt_1"], "done")


def test_a_removed_handler_leaves_a_dead_letter_and_a_renamed_one_can_keep_its_steps(make_sandbox):
    before, without, renamed = make_sandbox(), make_sandbox(), make_sandbox()
    recording(before, "shop.fulfil", error=[ValueError()])
    before.send("stripe", paid(1))
    before.drain()

    without.drain(retries=True)
    assert without.event("evt_1").state == "dead"
    assert "removed or renamed" in without.event("evt_1").attempts[-1].error

    seen = recording(renamed, "shop.fulfil")
    renamed.act("replay", "evt_1")
    renamed.drain()
    assert (seen, renamed.event("evt_1").state) == (["evt_1"], "done")


def test_a_renewed_lease_is_not_rescued(sandbox):
    @sandbox.handler("stripe", "*", name="slow")
    def slow(event, ctx):
        sandbox.advance(20)
        with sandbox.app.app_context(), transaction():
            assert steps.renew([steps.Claim(event.id, "slow", 1, 0, 0, "")], clock.now() + 30) == 1
        sandbox.advance(20)
        sandbox.drain()

    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert outcomes(sandbox, "evt_1") == ["succeeded"]


def test_a_handler_that_could_never_run_is_refused_when_declared():
    async def awaited(event, ctx): ...

    with Sandbox() as sandbox:
        with pytest.raises(TypeError, match="plain function"):
            sandbox.handler("stripe", "*")(awaited)
        with pytest.raises(TypeError, match="event types"):
            sandbox.handler("stripe")
        with pytest.raises(TypeError, match="too many"):
            sandbox.handler("stripe", "*")(lambda event: None)
        recording(sandbox)
        with pytest.raises(ValueError, match="Two different handlers"):
            recording(sandbox)


def test_an_event_that_cannot_be_taken_up_does_not_block_the_inbox(sandbox, monkeypatch):
    sender, seen = sandbox.settings.sources["stripe"].sender, recording(sandbox)
    snapshot = sender.snapshot

    def faulty(payload, headers):
        return replace(snapshot(payload, headers), version=2**70 if payload["id"] == "evt_1" else 1)

    monkeypatch.setattr(sender, "snapshot", faulty)
    for number in range(3):
        sandbox.send("stripe", paid(number))
    sandbox.drain()

    assert seen == ["evt_0", "evt_2"]
    assert sandbox.event("evt_1").state == "dead"
    assert "could not be taken up" in sandbox.event("evt_1").reason


def test_a_table_that_cannot_be_written_delays_events_and_buries_none(sandbox):
    def rename(old, new):
        with sandbox.app.app_context(), transaction():
            sql.run(f"ALTER TABLE {old} RENAME TO {new}")

    sandbox.send("stripe", paid(1))
    rename("terms", "away")
    with pytest.raises(DBAPIError):
        sandbox.drain()
    rename("away", "terms")
    sandbox.drain()

    assert sandbox.event("evt_1").state == "recorded"


def test_undoing_a_discard_restores_the_steps_that_it_stopped_and_no_others(sandbox):
    errors = [ValueError()]
    dead = recording(sandbox, "dead", error=[PermanentError()])
    waiting = recording(sandbox, "waiting", error=errors)
    sandbox.send("stripe", paid(1))
    sandbox.drain()
    errors.clear()

    sandbox.act("discard", "evt_1")
    sandbox.act("undo-discard", "evt_1")
    sandbox.drain()

    assert (len(dead), len(waiting), sandbox.event("evt_1").state) == (1, 2, "dead")


def test_steps_that_start_with_their_new_events_keep_the_order_of_arrival(sandbox):
    seen = []

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        seen.append(event.event_id)
        for number in range(1, 12) if event.event_id == "evt_0" else ():
            sandbox.send("stripe", paid(number, invoice=9))

    sandbox.send("stripe", paid(0))
    sandbox.drain()

    assert seen == [f"evt_{number}" for number in range(12)]


def test_a_payload_is_freed_without_waiting_for_the_garbage_collector(sandbox, request):
    handled = []
    sandbox.handler("stripe", "*", name="note")(lambda event, ctx: handled.append(ref(event)))
    sandbox.send("stripe", paid(1))
    gc.disable()
    request.addfinalizer(gc.enable)

    sandbox.drain()

    assert [event() for event in handled] == [None]


def test_text_of_a_class_of_its_own_is_stored_like_any_other(sandbox):
    class Safe(str):
        def __str__(self):
            return self

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        ctx.ledger.post(Safe("in_1"), 100, "eur", Safe("payment"))
        raise PermanentError(Safe("No stock."))

    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert [entry.reference for entry in sandbox.ledger()] == ["in_1"]
    assert sandbox.event("evt_1").attempts[0].error == "No stock."


def test_steps_start_in_the_order_of_arrival_whichever_worker_takes_them_up(sandbox, monkeypatch):
    monkeypatch.setattr(intake, "BATCH", 2)
    seen, terms_of = recording(sandbox), preparing.terms_of

    def slow_at_first(event):
        time.sleep(0.2 if event.event_id == "evt_0" else 0)
        return terms_of(event)

    monkeypatch.setattr(preparing, "terms_of", slow_at_first)
    for number in range(8):
        sandbox.send("stripe", paid(number, invoice=9))
    with ThreadPoolExecutor(2) as workers:
        list(workers.map(lambda _: sandbox.drain(), range(2)))
    sandbox.drain()

    assert seen == [f"evt_{number}" for number in range(8)]
