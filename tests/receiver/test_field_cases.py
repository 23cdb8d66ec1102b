"""Inputs and sequences that broke other receivers, through the real server on both databases."""

import hmac
import json
import re
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote_plus

import pytest

from hookkeeper import clock
from hookkeeper.settings import load
from hookkeeper.testing import stripe_event
from tests.providers.support import NOW, build, changed, delivery
from tests.receiver.support import (
    PUBLIC_URL,
    connect,
    deliver,
    head,
    new_id,
    rejection,
    signed,
    status,
    stored,
)
from tests.support import access
from tests.support.installation import eventually


@pytest.fixture(scope="module")
def admin(site):
    return access.signed_in(site, "admin")


def row_id(site, event_id):
    return site.query("SELECT id FROM events WHERE event_id = :id", id=event_id)[0][0]


def record(site, object_id):
    query = "SELECT status, deleted FROM records WHERE object_id = :id"
    [(state, deleted)] = site.query(query, id=object_id)
    return state, bool(deleted)


def process_in_order(site, source, *payloads, **options):
    for payload in payloads:
        request = signed(site, source, payload, **options)
        assert deliver(site, request) == 200
        provider = site.settings.sources[source].sender
        parsed = provider.parse(request.body, request.headers)
        stored(site, provider.identify(parsed, request.headers, request.body).event_id)


@pytest.mark.parametrize("escape", [r"\u0000", r"\ud83d", r"\u001B", r"\ud83d\u0000"])
def test_nul_half_an_emoji_and_escapes_are_kept_as_sent_and_shown(site, admin, escape):
    event_id = new_id()
    fields = f'"id":"in{escape}{event_id}","object":"invoice{escape}","status":"{escape}"'
    body = (
        f'{{"id":"{event_id}","type":"invoice.{escape}","account":"{escape}",'
        f'"data":{{"object":{{{fields},"{escape}":1,"refuse":"no{escape}"}}}}}}'
    ).encode()

    assert site.send("stripe", body).status_code == 200
    state, _, kept = stored(site, event_id)
    assert (state, kept) == ("dead", body)
    for page in (f"/events/{row_id(site, event_id)}", "/events", "/dead-letters", "/records"):
        assert admin.get(page).status_code == 200


def test_ids_that_differ_only_in_what_cannot_be_stored_stay_apart(site):
    prefix = new_id()
    for ending in ("\0", "\ufffd", "x" * 5000, "x" * 5001):
        assert site.send("stripe", {"id": prefix + ending}).status_code == 200

    assert site.query("SELECT count(*) FROM events WHERE event_id LIKE :p", p=f"{prefix}%") == [
        (4,)
    ]


def test_a_character_split_across_reads_is_joined_before_verifying(site):
    request = signed(site, "stripe", {"id": (event_id := new_id()), "note": "🧾"})
    middle = request.body.index("🧾".encode()) + 2

    connection = connect(site, head(request) + request.body[:middle])
    time.sleep(0.05)
    connection.sendall(request.body[middle:])
    assert status(connection) == 200
    assert stored(site, event_id)[2] == request.body


def test_json_inside_a_form_is_verified_raw_and_then_unwrapped(site):
    issue = {"id": 2200000001, "state": "open", "title": "a + b & é"}
    body = f"payload={quote_plus(json.dumps({'action': 'opened', 'issue': issue}))}".encode()

    process_in_order(site, "github", body, type="issues")
    assert record(site, "2200000001")[0] == "open"


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded", None])
def test_the_content_type_never_decides(site, content_type):
    request = signed(site, "slack", event_id=(event_id := new_id()))

    assert deliver(site, changed(request, content_type=content_type)) == 200
    assert stored(site, event_id)[0] == "recorded"


@pytest.mark.parametrize(("size", "expected"), [(1000, 200), (1001, 413)])
def test_a_chunked_body_is_read_to_its_end_and_counted(site, size, expected):
    request = signed(site, "small", json.dumps({"id": new_id()}).encode().ljust(size))
    pieces = [request.body[start : start + 100] for start in range(0, size, 100)]
    chunks = [b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""]]

    opening = head(request, content_length=None, transfer_encoding="chunked")
    assert status(connect(site, opening, *chunks)) == expected


def test_a_body_that_is_cut_short_is_not_stored(site):
    request = signed(site, "stripe", event_id=(event_id := new_id()))

    connect(site, head(request, content_length=len(request.body) + 1), request.body).close()
    assert "closed before" in rejection(site, "stripe", "upload")
    assert site.state(event_id) is None


def test_a_large_payload_is_accepted_and_every_413_is_shown(site, admin):
    push = {"commits": [{"id": new_id(), "message": "x" * 400} for _ in range(1000)]}
    too_large = signed(site, "github", {})

    process_in_order(site, "github", push, type="push")
    assert status(connect(site, head(too_large, content_length=25 * 2**20 + 1))) == 413
    assert rejection(site, "github", "size") in admin.get("/rejections?source=github").text


def test_a_64_bit_id_is_shown_with_its_own_digits(site, admin):
    body = {"action": "opened", "issue": {"id": 9007199254740993, "number": 2**64 + 1}}

    process_in_order(site, "github", body, type="issues", event_id=(event_id := new_id()))
    page = admin.get(f"/events/{row_id(site, event_id)}").text
    assert "9007199254740993" in page
    assert str(2**64 + 1) in page


def test_a_long_url_fails_nothing_and_its_token_is_never_shown(site, admin):
    token = new_id() * 200
    request = signed(site, "square", event_id=(event_id := new_id()), query=f"?token={token}")

    assert deliver(site, request) == 200
    assert deliver(site, replace(request, body=b"{}")) == 401
    rejection(site, "square", "signature")
    for page in (f"/events/{row_id(site, event_id)}", "/rejections"):
        assert token[:20] not in admin.get(page).text
    assert token[:20] not in site.output


@pytest.mark.parametrize("port", ["", ":443"])
@pytest.mark.parametrize("query", ["", "?z=1&a=O'Neil+x%7e%7E&&b"])
def test_the_public_url_the_raw_query_and_repeated_fields_are_what_is_verified(site, port, query):
    sid, url = new_id(), f"{PUBLIC_URL}{port}/hooks/twilio{query}"
    [secret] = site.settings.sources["twilio"].secrets
    text = f"{url}MessageSid{sid}MessageStatussentn1n3"
    signature = hmac.digest(secret.encode(), text.encode(), "sha1")
    request = signed(
        site, "twilio", f"n=3&n=1&MessageSid={sid}&MessageStatus=sent".encode(), query=query
    )

    opening = head(request, x_twilio_signature=b64encode(signature).decode())
    assert status(connect(site, opening, request.body)) == 200


def test_blank_secrets_are_skipped_others_trimmed_and_each_tried_against_each_signature(site):
    def request(*secrets):
        now, event_id, url = clock.now(), new_id(), f"{PUBLIC_URL}/hooks/rotating"
        each = [delivery(build("stripe", secret), event_id, now, url) for secret in secrets]
        signatures = [r.headers["stripe-signature"].partition(",")[2] for r in each]
        return changed(each[0], stripe_signature=",".join([f"t={int(now)}", *signatures]))

    assert deliver(site, request("whsec_new", "whsec_unknown")) == 200
    assert deliver(site, request("whsec_unknown", "whsec_old")) == 200
    empty = request("whsec_unknown")
    timestamp = empty.headers["stripe-signature"][2:12]
    forged = hmac.new(b"", f"{timestamp}.".encode() + empty.body, "sha256").hexdigest()
    assert deliver(site, changed(empty, stripe_signature=f"t={timestamp},v1={forged}")) == 401


def test_clock_skew_is_allowed_both_ways_and_told_from_a_wrong_secret(site):
    now = clock.now()

    assert [deliver(site, signed(site, "paddle", now=now + skew)) for skew in (-200, 200)] == [
        200
    ] * 2
    assert deliver(site, signed(site, "paddle", now=now + 450)) == 401
    assert "ahead of this server's clock" in rejection(site, "paddle", "freshness")
    assert site.query("SELECT count FROM tallies WHERE metric = 'drifted' AND span = 0") == [(1,)]


def test_racing_duplicates_and_siblings_are_all_acknowledged_and_each_acts_once(site):
    invoice, now = new_id(), int(clock.now())
    events = [
        stripe_event("invoice.updated", {"id": invoice, "status": f"s{n}"}, created=now + n)
        for n in range(8)
    ]

    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda event: site.send("stripe", event), events * 4)
    assert {reply.status_code for reply in replies} == {200}
    for event in events:
        assert stored(site, event["id"])[0] == "done"
        attempts = "SELECT count(*) FROM attempts WHERE event_pk = :pk"
        assert site.query(attempts, pk=row_id(site, event["id"])) == [(1,)]
    assert record(site, invoice)[0] == "s7"


def test_a_redelivery_of_a_failed_event_is_counted_and_leaves_it_replayable(site):
    event = stripe_event("invoice.paid", {"id": new_id(), "refuse": "Not yet."})
    process_in_order(site, "stripe", event, event)
    pk = row_id(site, event["id"])

    assert site.query("SELECT count FROM duplicates WHERE event_pk = :pk", pk=pk) == [(1,)]
    assert site.run("replay", event["id"], "--yes").returncode == 0
    eventually(lambda: len(site.query("SELECT 1 FROM attempts WHERE event_pk = :pk", pk=pk)) == 2)


def test_a_retry_burst_is_deduplicated_by_id_and_no_retry_is_dropped_unseen(site):
    request = signed(site, "slack", event_id=(event_id := new_id()))

    assert [deliver(site, changed(request, x_slack_retry_num=n)) for n in "123"] == [200] * 3
    count = "SELECT count FROM duplicates WHERE event_pk = :pk"
    assert site.query(count, pk=row_id(site, event_id)) == [(2,)]


def test_a_key_of_several_fields_joins_events_whose_own_ids_change(site):
    item = {"sg_message_id": (message := new_id()), "event": "open"}

    site.send("composite", [item | {"sg_event_id": new_id()} for _ in range(2)])
    assert site.query("SELECT event_id FROM events WHERE source = 'composite'") == [
        (f"{message}:open",)
    ]


@pytest.mark.parametrize("order", [("sent", "delivered"), ("delivered", "sent")], ids="-".join)
def test_statuses_without_a_time_are_each_kept_and_ranked(site, order):
    sid = new_id()

    process_in_order(
        site, "twilio", *[f"MessageSid={sid}&MessageStatus={s}".encode() for s in order]
    )
    assert record(site, sid)[0] == "delivered"


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize(
    ("type", "first", "second", "gap"),
    [("customer.subscription", "incomplete", "active", 1), ("invoice", "open", "paid", 0)],
)
def test_older_state_never_replaces_newer_even_within_a_second(
    site, order, type, first, second, gap
):
    object_id, now = new_id(), int(clock.now())
    events = [
        stripe_event(f"{type}.updated", {"id": object_id, "status": state}, created=now + delay)
        for state, delay in ((first, 0), (second, gap))
    ]

    process_in_order(site, "stripe", *events[::order])
    assert record(site, object_id) == (second, False)


def test_deleting_an_unknown_object_finishes_and_a_late_delete_spares_its_successor(site):
    object_id, now = new_id(), int(clock.now())
    gone, back, late = (
        stripe_event(f"invoice.{what}", {"id": object_id, "status": "draft"}, created=now + delay)
        for what, delay in (("deleted", 0), ("created", 60), ("deleted", 30))
    )

    process_in_order(site, "stripe", gone)
    assert (site.state(gone["id"]), record(site, object_id)[1]) == ("done", True)
    process_in_order(site, "stripe", back, late)
    assert record(site, object_id) == ("draft", False)


def test_a_header_with_an_underscore_arrives_and_is_warned_of(site):
    assert deliver(site, signed(site, "underscore")) == 200
    assert "api_token has an underscore" in site.output


def test_an_event_is_verified_once_however_long_it_waits(sandbox):
    sandbox.handler("stripe", "*")(lambda event, ctx: None)
    sandbox.send("stripe", event := stripe_event("invoice.paid", {"id": "in_1"}))

    sandbox.advance(3600)
    sandbox.drain()
    assert sandbox.event(event["id"]).state == "done"


def test_the_duplicate_check_and_the_replay_check_use_indexes(site):
    explain = "EXPLAIN QUERY PLAN" if "sqlite" in site.settings.database_url else "EXPLAIN"

    for table, column, value in (("events", "event_id", "e"), ("seals", "digest", b"d")):
        lookup = f"{explain} SELECT 1 FROM {table} WHERE {column} = :value AND source = 's'"
        plan = str(site.query(lookup, value=value))
        assert re.search(rf"(SEARCH|Index Cond).*{column}", plan), plan


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_a_windows_editor_work_like_clean_ones(tmp_path, encoding):
    config = '[sources.s]\nprovider = "stripe"\nsecrets = ["file:secret.txt"]\n'
    (tmp_path / "hookkeeper.toml").write_text(config, encoding, newline="\r\n")
    (tmp_path / "secret.txt").write_text("whsec_x \n", encoding, newline="\r\n")

    sender = load(tmp_path / "hookkeeper.toml").sources["s"].sender
    assert sender.verify(delivery(build("stripe", "whsec_x")), NOW) == 0
