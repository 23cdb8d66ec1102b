import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import make_url

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.operations import erase, excision
from hookkeeper.operations.events import act
from hookkeeper.store import (
    audit,
    copying,
    diffs,
    erasures,
    events,
    forgetting,
    personal,
    schema,
    soundness,
    tasks,
    terms,
)
from hookkeeper.store.database import on_sqlite, transaction
from hookkeeper.testing import stripe_event
from tests.ops.support import count, execute, on_sqlite_only

EMAIL, NAME = "o'neil+12@example.com", "Name Of Customer Twelve"


def quietly(stage, share):
    pass


def erase_now(sandbox, *typed):
    with sandbox.app.app_context():
        seen = erase.preview(typed, quietly)
        return seen, erase.erase(seen, "cli:test", "Ticket 7", quietly).running


def dump(sandbox):
    return str([execute(sandbox, f"SELECT * FROM {table.name}") for table in copying.tables()])


def test_every_table_is_either_erased_from_or_declared_impersonal():
    covered = {place.table for place in personal.PLACES}

    assert covered ^ personal.IMPERSONAL == schema.metadata().tables.keys(), (
        "Add the new table to PLACES or IMPERSONAL in hookkeeper/store/personal.py."
    )


@pytest.mark.parametrize("typed", [f" <{EMAIL.upper()}> ", "cus_Twelve"])
def test_erasing_removes_one_person_from_everywhere_and_nobody_else(make_sandbox, typed):
    sandbox = make_sandbox(retry_delays=[])

    @sandbox.handler("stripe", "charge.*")
    def fulfil(event, ctx):
        ctx.ledger.post(event.object["id"], 100, "eur")
        ctx.once("receipt", event.object["id"], lambda key: {"to": event.object["name"]})
        if event.type == "charge.failed":
            raise ValueError(f"No card for {event.object['name']}")

    def send(number, type, **data):
        sandbox.send("stripe", stripe_event(type, data, id=f"evt_{number}"))

    send(1, "customer.created", id="cus_Twelve", email=EMAIL, name=NAME)
    send(2, "charge.succeeded", id="ch_2", customer="cus_Twelve", name=NAME)
    send(3, "charge.failed", id="ch_3", description=f"For {EMAIL}.", name=NAME)
    send(4, "customer.created", id="cus_Twelve2", email=f"jo{EMAIL}")
    send(5, "charge.succeeded", id="ch_5", customer="cus_Twelve2", name="Someone Else")
    sandbox.drain()
    send(6, "charge.succeeded", id="ch_6", customer="cus_Twelve", name=NAME)
    sandbox.app.test_client().post("/hooks/stripe", json={"email": EMAIL, "name": NAME})
    sides = json.dumps({"provider": {"name": NAME}, "local": None})
    diff = diffs.Finding("table", "t", "ch_2", "x", "charge", None, "charge", "ch_2", sides, 1, "")
    with sandbox.app.app_context(), transaction():
        act("dead-letter", [3], "operator@example.com", f"{NAME} rang.")
        audit.record("operator@example.com", "note", "ch_5", f"Not {EMAIL}, who is {NAME}.")
        diffs.note("stripe", 1, [diff], clock.now())
        diffs.remark(1, clock.now(), "operator@example.com", "note", f"Asked {NAME}.")
        tasks.cancel(tasks.submit("bulk", {"q": EMAIL}))

    seen, running = erase_now(sandbox, typed)
    sandbox.drain()

    assert seen.person.identifiers == {EMAIL, "cus_Twelve"}
    assert (seen.counts["Events"], seen.unfinished, running) == (4, 2, 0)
    left = dump(sandbox)
    assert NAME not in left
    assert EMAIL not in left.replace("\\'", "'").replace(f"jo{EMAIL}", "")
    assert execute(sandbox, "SELECT event_pk FROM payloads ORDER BY 1") == [(4,), (5,)]
    assert count(sandbox, "terms WHERE event_pk NOT IN (4, 5)") == 0
    assert sandbox.record("stripe", "charge", "ch_5")["name"] == "Someone Else"
    assert [sandbox.event(f"evt_{n}").state for n in (2, 3, 6)] == ["done", *["discarded"] * 2]
    assert len(sandbox.ledger()) == count(sandbox, "effects") == 3
    [(actor, detail)] = execute(
        sandbox, "SELECT actor, detail FROM audit_log WHERE action = 'erase'"
    )
    assert (actor, detail[:9], detail[-8:]) == ("cli:test", "Events: 4", "Ticket 7")
    with sandbox.app.app_context():
        assert erasures.load().mentioned_in(b'{"customer": "cus_Twelve"}')
        if on_sqlite():
            assert list(soundness.faults(quietly)) == []
            file = Path(make_url(sandbox.settings.database_url).database)
            assert not any(NAME.encode() in f.read_bytes() for f in file.parent.glob("*.db*"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"to": "Ann.L\\u00e9e\\u0040Example.COM"}', True),
        (b"From=ann.l%C3%A9e%40example.com&x=1", True),
        (b"Body=Send+it+to+ann.l%C3%A9e%40example.com", True),
        (b"payload=%22Ann+%5Cu003cann.l%C3%A9e%40example.com%5Cu003e%22", True),
        (b"payload=%22Hello%5Cncus_12%22", True),
        (b"url=%2Fleave%3Femail%3Dann.l%25C3%25A9e%2540example.com", True),
        (b"From=jo%2Bann.l%C3%A9e%40example.com", False),
        (b'{"url": "/leave?email=jo+ann.l%C3%A9e%40example.com"}', False),
        ("jo+ann.lée@example.com, bo%40example.com", False),
        ('"Write to:\\nann.lée@example.com."', True),
        ("'ann.lée@example.com'", True),
        ("jo.ann.lée@example.com", False),
        ("ann.lée@example.com.au", False),
        ("/v1/customers/cus_12/sources", True),
        (b'{"id": "cus_123", "other": "CUS_12"}', False),
    ],
)
def test_a_person_is_recognised_however_they_are_encoded(content, expected):
    assert erase.Person(["ann.lée@example.com", "cus_12"]).mentioned_in(content) == expected


@pytest.mark.parametrize("typed", ["", "paid", "100", "Ann Lee", "@example.com", "%", "ann@"])
def test_what_would_match_other_people_is_refused(typed):
    with pytest.raises(UserError, match="neither an email address nor a customer id"):
        erase.preview([typed], quietly)


@on_sqlite_only
def test_an_event_that_a_handler_is_running_is_reported_and_not_pulled_away(sandbox, monkeypatch):
    monkeypatch.setattr(erase, "_WAIT_SECONDS", 0)
    left = []
    sandbox.handler("stripe", "charge.*")(lambda *_: left.append(erase_now(sandbox, EMAIL)[1]))
    sandbox.send("stripe", stripe_event("charge.failed", {"id": "ch_1", "email": EMAIL}))

    sandbox.drain()

    assert (left, count(sandbox, "payloads")) == ([1], 1)
    assert (erase_now(sandbox, EMAIL)[1], count(sandbox, "payloads")) == (0, 0)
    assert sandbox.record("stripe", "charge", "ch_1").data is None


def mail(who):
    return {"email": f"{who}@example.com", "note": f'Of "{who}" }}', "to": [{"a": 1}, {"b": 2}]}


def in_entries(*entries):
    return {"entry": [{"changes": changes} for changes in entries]}


CROWD = [mail(f"customer-{n}") for n in range(100)]
ANN, BO, CY = mail("ann"), mail("bo"), mail("cy")


@pytest.mark.parametrize(
    ("whole", "rest"),
    [
        (json.dumps([ANN, BO, ANN, CY, ANN]), json.dumps([BO, CY])),
        (json.dumps({"events": [BO, ANN]}), json.dumps({"events": [BO]})),
        ("\n".join(map(json.dumps, [BO, ANN, CY])), "\n".join(map(json.dumps, [BO, CY]))),
        (json.dumps([BO, ANN, CY])[:-20], json.dumps([BO, CY])[:-20]),
        (json.dumps([BO, CY, ANN])[:-20], json.dumps([BO, CY])[:-1]),
        (json.dumps(in_entries([*CROWD, ANN], [BO])), json.dumps(in_entries(CROWD, [BO]))),
        (json.dumps([ANN, ANN]), None),
        (json.dumps(ANN | {"cc": [ANN, BO]}), None),
        ("{" * 5000 + "ann@example.com", None),
    ],
    ids=lambda text: text and text[:12],
)
def test_only_the_persons_items_are_cut_from_a_batch(whole, rest):
    mentions = erase.Person(["ann@example.com"]).mentioned_in

    assert excision.without(whole.encode(), mentions) == (rest and rest.encode())


def test_a_batch_that_was_stored_whole_keeps_other_peoples_events(make_sandbox):
    sandbox, handled = make_sandbox(sources={"mail": {"provider": "standard-webhooks"}}), []
    sandbox.send("mail", {"type": "batch", "events": [ANN, BO]}, event_id="envelope")
    sandbox.send("mail", json.dumps([ANN, CY, BO]).encode()[:-9], event_id="broken")
    sandbox.drain()
    sandbox.handler("mail", "*")(lambda event, ctx: handled.append(event.payload["events"]))

    seen, _ = erase_now(sandbox, "ann@example.com")

    assert seen.counts == {"Batches that keep other people's items": 2}
    assert "ann@" not in dump(sandbox)
    assert "cy@" in dump(sandbox)
    assert sandbox.event("broken").state == "dead"
    sandbox.act("replay", "envelope")
    sandbox.drain()
    assert handled == [[BO]]
    with sandbox.app.app_context():
        assert terms.known_among(["ann@example.com", "bo@example.com"]) == {"bo@example.com"}
        assert not on_sqlite() or list(soundness.faults(quietly)) == []


@on_sqlite_only
def test_erasing_says_when_a_long_read_keeps_the_old_bytes(sandbox, monkeypatch):
    monkeypatch.setattr(erase, "_WAIT_SECONDS", 0)
    sandbox.send("stripe", stripe_event("charge.failed", {"id": "ch_1", "email": EMAIL}))
    file = Path(make_url(sandbox.settings.database_url).database)

    def bytes_are_left():
        with sandbox.app.app_context():
            return erase.erase(erase.preview([EMAIL], quietly), "test", None, quietly).bytes_on_disk

    with sandbox.app.app_context(), copying.snapshot():
        assert bytes_are_left()
    assert not bytes_are_left()
    assert not any(EMAIL.encode() in f.read_bytes() for f in file.parent.glob("*.db*"))


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_replay_that_meets_an_erasure_does_not_deadlock(sandbox, monkeypatch):
    sandbox.send("stripe", stripe_event("customer.updated", {"id": "cus_1"}, id="evt_1"))
    lock = events.lock_up_to_date

    def replay_then_lock(event_pks):
        monkeypatch.setattr(events, "lock_up_to_date", lock)
        assert other.submit(sandbox.act, "replay", "evt_1").result(timeout=20) is None
        return lock(event_pks)

    monkeypatch.setattr(events, "lock_up_to_date", replay_then_lock)
    with ThreadPoolExecutor(1) as other, sandbox.app.app_context(), transaction():
        forgetting.forget_events([1])

    assert (sandbox.event("evt_1").state, count(sandbox, "inbox")) == ("discarded", 0)
