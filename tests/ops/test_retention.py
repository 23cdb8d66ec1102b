from hookkeeper import PermanentError, clock
from hookkeeper.operations import retention
from hookkeeper.store import copying, forgetting, pruning, terms
from hookkeeper.store.database import transaction
from hookkeeper.testing import stripe_event
from tests.ops.support import DAY, count, execute, on_sqlite_only
from tests.support import access
from tests.support.events import paid


def prune(sandbox):
    with sandbox.app.app_context():
        return list(retention.prune_daily(sandbox.settings, clock.now()))


def with_payload(sandbox):
    rows = execute(sandbox, "SELECT event_id FROM events JOIN payloads ON event_pk = id")
    return {event_id for (event_id,) in rows}


def test_finished_events_lose_their_payload_and_the_others_keep_it(make_sandbox):
    sandbox, receipts = make_sandbox(retry_delays=[1000 * DAY]), []

    @sandbox.handler("stripe", "invoice.paid")
    def fulfil(event, ctx):
        if event.event_id in ("evt_dead", "evt_discarded"):
            raise PermanentError("A detail.")
        ctx.ledger.post(event.object["id"], 100 // event.object["amount_paid"], "eur")
        ctx.once("receipt", event.object["id"], receipts.append)

    events = [paid(name) for name in ("done", "dead", "discarded")]
    events += [paid("retrying", amount=0), paid("held", livemode=False)]
    events += [stripe_event("customer.updated", {"id": "cus_1"}, id="evt_recorded")]
    for event in events:
        sandbox.send("stripe", event)
    sandbox.drain()
    sandbox.act("discard", "evt_discarded")
    sandbox.advance(89 * DAY)
    prune(sandbox)
    assert len(with_payload(sandbox)) == 6

    sandbox.advance(2 * DAY)
    sandbox.send("stripe", paid("new"))
    sandbox.drain()
    prune(sandbox)

    assert with_payload(sandbox) == {"evt_dead", "evt_retrying", "evt_held", "evt_new"}
    for table in ("terms", "attempts", "steps"):
        assert count(sandbox, f"{table} WHERE event_pk NOT IN (SELECT event_pk FROM payloads)") == 0
        assert count(sandbox, table) > 0
    done = sandbox.record("stripe", "invoice", "in_done")
    assert (done.status, done.data) == ("paid", None)
    assert sandbox.record("stripe", "invoice", "in_dead").data
    assert sandbox.record("stripe", "customer", "cus_1").data

    assert sandbox.act("replay", "evt_done", again=True) == "Its payload has been erased."
    assert sandbox.act("dead-letter", "evt_done") == "Its payload has been erased."
    page = access.signed_in(sandbox).get(f"/events/{sandbox.event('evt_done').id}")
    assert "erased" in page.raise_for_status().text
    sandbox.send("stripe", paid("done"))
    sandbox.send("stripe", paid("again", invoice="done"))
    sandbox.drain()
    assert (count(sandbox, "duplicates"), len(sandbox.ledger()), len(receipts)) == (1, 2, 2)


def test_a_pass_finishes_one_that_was_cut_short_and_skips_empty_segments(sandbox, monkeypatch):
    for module in (terms, pruning, retention):
        monkeypatch.setattr(module, "SEGMENT_EVENTS", 2)
    for number in range(1, 8):
        sandbox.send("stripe", paid(number, livemode=number != 4))
    sandbox.drain()
    sandbox.advance(100 * DAY)
    with sandbox.app.app_context(), transaction():
        forgetting.drop_payloads([2, 3])

    prune(sandbox)

    assert execute(sandbox, "SELECT DISTINCT event_pk FROM terms") == [(4,)]
    with sandbox.app.app_context():
        assert list(pruning.segments_in_use()) == [2]


@on_sqlite_only
def test_each_source_has_its_own_retention(make_sandbox):
    stripe = {"provider": "stripe"}
    sources = {"short": stripe | {"retention_days": 7}, "long": stripe | {"retention_days": 365}}
    sandbox = make_sandbox(sources=sources | {"usual": stripe}, retention_days=30)
    for name in ("short", "usual", "long"):
        sandbox.send(name, paid(name))
    sandbox.drain()

    for days, left in ((8, {"evt_usual", "evt_long"}), (23, {"evt_long"}), (335, set())):
        sandbox.advance(days * DAY)
        prune(sandbox)
        assert with_payload(sandbox) == left


def test_an_event_that_is_replayed_during_a_pass_keeps_its_payload(sandbox, monkeypatch):
    sandbox.send("stripe", paid(1))
    sandbox.drain()
    sandbox.advance(100 * DAY)
    find = retention.pruning.finished_events

    def find_then_replay(*arguments, **options):
        found = find(*arguments, **options)
        assert found
        sandbox.act("replay", "evt_1")
        return found

    monkeypatch.setattr(retention.pruning, "finished_events", find_then_replay)
    prune(sandbox)

    assert with_payload(sandbox) == {"evt_1"}


@on_sqlite_only
def test_a_pass_runs_once_a_day_unless_it_was_cut_short(sandbox):
    with sandbox.app.app_context():
        next(retention.prune_daily(sandbox.settings, clock.now()))

    assert prune(sandbox)
    assert not prune(sandbox)
    sandbox.advance(DAY)
    assert prune(sandbox)


def test_under_steady_traffic_only_the_kept_ids_grow(sandbox):
    sandbox.handler("stripe", "invoice.paid")(lambda event, ctx: None)

    def sizes_after(periods):
        for period in periods:
            sandbox.advance(150 * DAY)
            for number in range(3):
                sandbox.send("stripe", paid(f"{period}_{number}"))
            sandbox.drain()
            prune(sandbox)
        sizes = {table.name: count(sandbox, table.name) for table in copying.tables()}
        sizes["tallies"] = execute(sandbox, "SELECT count(DISTINCT start / 86400) FROM tallies")[0][
            0
        ]
        return sizes | {"data": count(sandbox, "records WHERE data IS NOT NULL")}

    sandbox.advance(DAY / 2 - clock.now() % DAY)
    earlier, later = sizes_after("abcd"), sizes_after("efgh")

    assert {table for table in later if later[table] > earlier[table]} == {"events", "records"}


def test_a_source_that_left_the_configuration_keeps_its_payloads(make_sandbox):
    before = make_sandbox(sources={"stripe": {"provider": "stripe", "retention_days": 2555}})
    before.send("stripe", paid(1))
    before.drain()
    after = make_sandbox(sources={"other": {"provider": "stripe"}})

    after.advance(100 * DAY)
    prune(after)

    assert with_payload(after) == {"evt_1"}


def test_an_idle_record_stays_while_a_new_event_about_it_is_unfinished(sandbox):
    for name in ("held", "pending", "idle"):
        sandbox.send("stripe", paid(name))
    sandbox.drain()
    sandbox.advance(100 * DAY)
    sandbox.send("stripe", paid("h", invoice="held", livemode=False))
    sandbox.drain()
    sandbox.send("stripe", paid("p", invoice="pending"))

    prune(sandbox)

    kept = execute(sandbox, "SELECT object_id FROM records WHERE data IS NOT NULL ORDER BY 1")
    assert kept == [("in_held",), ("in_pending",)]


def test_an_errors_text_goes_with_the_last_payload_of_its_group(sandbox):
    @sandbox.handler("stripe", "invoice.paid")
    def fulfil(event, ctx):
        raise PermanentError("Mended." if event.event_id == "evt_1" else "Still wrong.")

    for number in (1, 2):
        sandbox.send("stripe", paid(number))
    sandbox.drain()
    sandbox.advance(100 * DAY)
    sandbox.act("discard", "evt_1")
    prune(sandbox)
    assert count(sandbox, "causes") == 2  # The discard can still be undone.

    sandbox.advance(2 * DAY)
    prune(sandbox)

    assert execute(sandbox, "SELECT message FROM causes") == [("Still wrong.",)]
    browser = access.signed_in(sandbox)
    for path in ("/", "/events", "/events/1", "/dead-letters"):
        assert "Mended" not in browser.get(path).raise_for_status().text


def test_an_old_dead_letter_whose_discard_is_undone_still_has_its_record(sandbox):
    seen = []

    @sandbox.handler("stripe", "invoice.paid")
    def fulfil(event, ctx):
        seen.append(ctx.record["id"])
        raise PermanentError

    sandbox.send("stripe", paid(1))
    sandbox.drain()
    sandbox.advance(100 * DAY)
    sandbox.act("discard", "evt_1")
    prune(sandbox)
    for action in ("undo-discard", "replay"):
        assert sandbox.act(action, "evt_1") is None
    sandbox.drain()

    assert seen == ["in_1", "in_1"]


@on_sqlite_only
def test_the_pages_of_pruned_payloads_and_records_are_free_for_reuse(sandbox):
    def pages_in_use():
        query = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
        return execute(sandbox, query)[0][0]

    empty = pages_in_use()
    for number in range(100):
        sandbox.send("stripe", stripe_event("charge.updated", {"id": number, "note": "x" * 2500}))
    sandbox.drain()
    full = pages_in_use()
    sandbox.advance(100 * DAY)

    prune(sandbox)

    assert pages_in_use() - empty < (full - empty) / 5
