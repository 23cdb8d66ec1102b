"""Any mix of deliveries, failures, crashes and people's actions keeps the promises."""

from collections import Counter
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from hookkeeper import PermanentError
from hookkeeper.store import sql
from hookkeeper.store.database import Base, db, transaction
from hookkeeper.store.states import UNFINISHED
from tests.support.events import paid

NUMBERS = st.integers(0, 2)
HELD = 2
ACTIONS = st.sampled_from(["replay", "dead-letter", "discard", "undo-discard", "release"])


class Crash(BaseException):
    pass


def test_the_state_machine_keeps_its_promises(make_sandbox):
    sandbox = make_sandbox(retry_delays=[5, 5])

    class Machine(RuleBasedStateMachine):
        current = None

        def __init__(self):
            super().__init__()
            Machine.current = self
            self.sent, self.released, self.error = set(), False, None
            with sandbox.app.app_context(), transaction():
                for table in Base.metadata.sorted_tables:
                    if table.name != "audit_log":
                        db.session.execute(table.delete())

        @rule(number=NUMBERS)
        def deliver(self, number):
            event = paid(number, invoice=9, livemode=number != HELD)
            assert sandbox.send("stripe", event).status_code == 200
            self.sent.add(f"evt_{number}")

        @rule(
            error=st.sampled_from([None, ValueError, PermanentError, Crash]),
            wait=st.sampled_from([0, 10, 40]),
        )
        def work(self, error, wait):
            self.error = error
            sandbox.advance(wait)
            with suppress(Crash):
                sandbox.drain()

        @rule(action=ACTIONS, number=NUMBERS)
        def intervene(self, action, number):
            if (event_id := f"evt_{number}") in self.sent:
                before = sandbox.event(event_id).state
                refusal = sandbox.act(action, event_id)
                assert refusal is None or sandbox.event(event_id).state == before
                self.released |= action == "release" and refusal is None

        @invariant()
        def the_books_agree(self):
            with sandbox.app.app_context():
                events = sql.run("SELECT state, source, type, cause FROM events")
                counts = sql.run(
                    """SELECT state, source, type, cause, sum(count) FROM event_counts
                    GROUP BY 1, 2, 3, 4 HAVING sum(count) <> 0"""
                )
                successes = sql.run(
                    "SELECT event_pk, step FROM attempts WHERE outcome = 'succeeded'"
                )
                stray = sql.run(
                    """SELECT 1 FROM steps JOIN events ON id = event_pk
                    WHERE events.state IN ('done', 'recorded', 'held', 'discarded')
                    AND coalesce(due_at, lease_until) IS NOT NULL"""
                )
            assert len(events) == len(self.sent)
            assert Counter(map(tuple, events)) == {tuple(row[:4]): row[4] for row in counts}
            assert len(successes) == len(set(successes))
            assert not stray
            assert len(sandbox.ledger()) <= 1

        def teardown(self):
            self.work(None, 40)
            sandbox.drain(retries=True)
            self.the_books_agree()
            assert not any(sandbox.event(event_id).state in UNFINISHED for event_id in self.sent)
            for event_id in self.sent:
                for action in ("undo-discard", "release", "replay"):
                    self.intervene(action, int(event_id[4:]))
            sandbox.drain()
            assert all(sandbox.event(event_id).state == "done" for event_id in self.sent)
            assert len(sandbox.ledger()) == bool(self.sent)

    unreleased_runs = []

    @sandbox.handler("stripe", "*")
    def post(event, ctx):
        ctx.ledger.post("in_9", 100, "eur")
        if event.event_id == f"evt_{HELD}" and not Machine.current.released:
            unreleased_runs.append(event)

    @sandbox.handler("stripe", "*")
    def fragile(event, ctx):
        if Machine.current.error:
            raise Machine.current.error

    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=20))
    assert unreleased_runs == []
