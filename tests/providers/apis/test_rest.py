import logging
import time

import pytest
from pydantic import ValidationError

from hookkeeper.demo.http_double import Answered
from hookkeeper.providers import Snapshot, provider_class
from hookkeeper.providers.apis import ApiError, ApiOptions, check, connect
from hookkeeper.providers.apis.contract import Feed
from hookkeeper.testing import Sandbox
from tests.doubles.listing import iso
from tests.doubles.rest import AnyStyleDouble
from tests.providers.apis.support import api_for, items
from tests.providers.support import sender

EVER = (0, time.time() + 86_400)
BY_CURSOR = {"style": "cursor", "param": "after", "next": "meta.after"}
BY_URL = {"style": "next_url", "next": "meta.url"}
STYLES = [
    {"style": "page", "param": "page"},
    {"style": "page", "param": "page0", "first_page": 0, "total_pages": "meta.pages"},
    {"style": "page", "param": "page", "full_page": 3},
    {"style": "offset", "param": "offset"},
    {"style": "offset", "param": "offset", "total": "meta.total"},
    {"style": "link_header"},
    {"style": "cursor", "param": "after", "next_header": "x-next"},
    {"style": "last_id", "param": "after"},
    {"style": "last_id", "param": "after", "has_more": "meta.more"},
    BY_CURSOR,
    BY_URL,
]


@pytest.fixture
def double():
    with AnyStyleDouble() as double:
        for _ in range(8):
            double.add_thing(total="10.50", currency="eur")
        yield double


def things_api(double, paging=BY_CURSOR, listing=None, **options):
    described = {"path": "/things", "items": "things", "paging": paging, "fetch": "/things/{id}"}
    described |= {"fields": ["status", "total"], **(listing or {})}
    return api_for("standard-webhooks", double, objects={"thing": described}, **options)


def ids(api, cursor=None):
    return [int(state.id) for state in items(api.list_objects("thing", None, *EVER, cursor))]


@pytest.mark.parametrize("paging", STYLES, ids=lambda paging: "-".join(map(str, paging.values())))
def test_every_paging_style_lists_everything_and_resumes(double, paging):
    with things_api(double, paging) as api:
        first = next(api.list_objects("thing", None, *EVER))

        assert ids(api) == [1, 2, 3, 4, 5, 6, 7, 8]
        assert ids(api, first.cursor) == [4, 5, 6, 7, 8]


def test_a_cursor_can_travel_in_a_json_body(double):
    with things_api(double, listing={"method": "POST"}) as api:
        assert len(ids(api)) == 8
    assert double.requests[-1].body == b'{"after":"6"}'


@pytest.mark.parametrize(
    ("paging", "reply", "reason"),
    [
        (BY_CURSOR, {"meta": {}}, "without a list"),
        (BY_CURSOR, {"things": [1]}, "without a list"),
        (BY_CURSOR, {"things": [{"id": 1}]}, "lacks a time"),
        (BY_CURSOR, {"things": [], "fault": "busy"}, "with an error"),
        (BY_CURSOR, {"things": [], "meta": {"after": "3"}}, "gave before"),
        (BY_CURSOR, b"<html>", "not with JSON"),
        (BY_CURSOR | {"has_more": "meta.more"}, {"things": []}, "whether there is more"),
        (BY_CURSOR | {"has_more": "more"}, {"things": [], "more": True}, "there is more"),
        (BY_CURSOR | {"max_pages": 2}, {"things": [], "meta": {"after": "x"}}, "more than 2"),
    ],
)
def test_a_list_that_may_be_incomplete_is_an_error(double, paging, reply, reason):
    double.fail(Answered(reply), times=9, after=1)

    with things_api(double, paging, {"error": "fault"}) as api:  # noqa: SIM117
        with pytest.raises(ApiError, match=reason):
            ids(api)


@pytest.mark.parametrize("end", [{}, {"total": "meta.total"}, {"total_pages": "meta.pages"}])
def test_a_server_that_ignores_the_page_number_is_caught(double, end):
    double.page_cap = 4

    with things_api(double, {"style": "page", "param": "p", **end}) as api:  # noqa: SIM117
        with pytest.raises(ApiError, match="gave before"):
            ids(api)


@pytest.mark.parametrize(
    "link",
    [
        '</things?after=3>; rel="next last"',
        "</things?after=3>; REL=Next",
        '</things?fields=a;b&after=3>; rel="next"',
        '</things>; title="a; rel=next"; rel="first", </things?after=3>; title="<=6"; rel="next"',
    ],
)
def test_a_link_is_followed_however_it_is_written(double, link):
    double.fail(Answered({"things": []}, headers={"Link": link}))

    with things_api(double, {"style": "link_header"}) as api:
        assert ids(api) == [4, 5, 6, 7, 8]


def test_a_link_that_cannot_be_read_does_not_end_the_list(double):
    double.fail(Answered({"things": []}, headers={"Link": "/things?after=3"}))

    with things_api(double, {"style": "link_header"}) as api:  # noqa: SIM117
        with pytest.raises(ApiError, match="cannot be read"):
            ids(api)


@pytest.mark.parametrize("way", ["link", "schemeless link", "redirect"])
def test_the_key_never_goes_to_another_origin(double, way):
    with AnyStyleDouble() as other, things_api(double, BY_URL) as api:
        url = f"{other.url}/things".removeprefix("http:" if way == "schemeless link" else "")
        status = 302 if way == "redirect" else 200
        double.fail(Answered({"things": [], "meta": {"url": url}}, status, {"Location": url}))

        with pytest.raises(ApiError):
            ids(api)

        assert not other.requests


@pytest.mark.parametrize("fault", [429, 500, 503, None])
def test_passing_failures_are_retried_after_growing_waits(double, fault):
    double.fail(fault, times=3, after=1)

    with things_api(double) as api:
        assert len(ids(api)) == 8
    assert len(api.waits) == 3
    assert api.waits == sorted(api.waits)


def test_retry_after_is_obeyed_unless_it_is_too_long_to_wait(double):
    double.fail(Answered({}, 429, {"Retry-After": "7"}))
    double.fail(Answered({}, 429, {"Retry-After": "86400"}))

    with things_api(double) as api, pytest.raises(ApiError, match="rate limit"):
        ids(api)
    assert api.waits == [7]


def test_requests_are_paced(double):
    with things_api(double, requests_per_second=0.01) as api:
        ids(api)

    assert api.waits == [pytest.approx(100, abs=30), pytest.approx(200, abs=30)]


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ({}, "authorization", "Bearer key_0f3a9c1d"),
        ({"style": "basic"}, "authorization", "Basic a2V5XzBmM2E5YzFkOg=="),
        ({"style": "header", "name": "X-Key", "prefix": "Token "}, "x-key", "Token key_0f3a9c1d"),
    ],
)
def test_the_key_is_sent_as_configured(double, auth, header, value):
    with things_api(double, auth=auth) as api:
        ids(api)

    assert {asked.headers[header] for asked in double.requests} == {value}


def test_a_key_in_the_query_is_in_no_error_and_no_log(double, caplog):
    caplog.set_level(logging.INFO)
    double.fail(Answered({"error": {"code": double.api_key}}, 401), after=1)

    with things_api(double, BY_URL, auth={"style": "query", "name": "key"}) as api:  # noqa: SIM117
        with pytest.raises(ApiError, match="refused") as refused:
            ids(api)

    assert double.requests[-1].query == {"after": "3", "key": double.api_key}
    assert double.api_key not in str(refused.value) + caplog.text


def test_an_object_is_fetched_with_its_money_or_confirmed_gone(double):
    money = {"amount": "total", "amount_unit": "major", "currency": "currency"}
    with things_api(double, listing=money) as api:
        facts = api.facts("thing", api.fetch(Snapshot("thing", "2", None)).data)

        assert (facts.amount, facts.currency, facts.fields["status"]) == (1050, "EUR", "open")
        assert api.fetch(Snapshot("thing", "99", None)).deleted


@pytest.mark.parametrize(
    ("name", "value", "currency", "amount"),
    [
        ("svix", "2400.00", "EUR", 2400),
        ("svix", 2400.0, "EUR", 2400),
        ("svix", "24.50", "EUR", None),
        ("adyen", 2400, "ISK", 24),
        ("stripe", "2400.00", "ISK", 24),
    ],
)
def test_a_whole_amount_is_read_in_the_senders_minor_units(name, value, currency, amount):
    thing = {"path": "/things", "paging": BY_CURSOR, "fetch": "/things/{id}", "fields": ["total"]}
    objects = {} if name == "stripe" else {"thing": thing | {"amount": "total"}}

    with connect(
        name, sender(name), "k", "https://api.example", ApiOptions(objects=objects)
    ) as api:
        assert api.money("thing", "total", value, currency) == amount


def test_a_fetch_replaces_an_event_that_was_sent_after_the_objects_next_change(double, closing):
    changed_at = time.time() - 60
    thing = double.add_thing(status="paid", updated=iso(changed_at))
    listing = {"path": "/things", "paging": BY_CURSOR, "fetch": "/things/{id}"}
    api = {"objects": {"thing": listing | {"fields": ["status"], "updated": "updated"}}}
    source = {"provider": "svix", "api_key": double.api_key, "api_base": double.url, "api": api}
    sandbox, seen = closing(Sandbox(sources={"shop": source})), []
    sandbox.handler("shop", "thing.*")(lambda event, ctx: seen.append(ctx.fetch().status))

    event = {"type": "thing.opened", "timestamp": iso(changed_at + 2)}
    sandbox.send("shop", event | {"data": {"id": thing["id"], "status": "open"}})
    sandbox.drain()

    assert seen == ["paid"]


def test_fetched_state_is_dated_by_the_providers_clock_when_ours_is_fast(double):
    double.fail(Answered({"id": 2}, headers={"Date": "Fri, 01 Jan 2021 00:00:00 GMT"}))

    with things_api(double) as api:
        assert 1609459100 < api.fetch(Snapshot("thing", "2", None)).at <= 1609459200


def test_a_listed_event_gets_the_headers_that_carry_its_id():
    events = {"path": "/things", "items": "things", "paging": BY_CURSOR, "payload": "payload"}
    with AnyStyleDouble() as double, api_for("standard-webhooks", double, events=events) as api:
        double.add_thing(id="msg_1", payload={"type": "user.created"})

        (event,) = items(api.list_events(Feed(), *EVER))

        assert (event.event_id, event.type) == ("msg_1", "user.created")
        assert api.delivery(event.item).headers["webhook-id"] == "msg_1"
        assert api.delivery(event.item).body == b'{"type":"user.created"}'


@pytest.mark.parametrize("name", ["sendgrid", "twilio"])
def test_listed_events_without_their_webhooks_ids_are_not_taken_for_one(double, name):
    events = {"path": "/things", "items": "things", "paging": BY_CURSOR, "payload": "payload"}
    double.fail(Answered({"things": [{"id": 1, "created": 1, "payload": {"event": "open"}}]}))

    with connect(name, sender(name), "k", double.url, ApiOptions(events=events)) as api:  # noqa: SIM117
        with pytest.raises(ApiError, match="lacks the id"):
            next(api.list_events(Feed(), *EVER))


@pytest.mark.parametrize(
    ("provider", "options", "key"),
    [
        ("github", {}, "api.hook"),
        ("github", {"hook": "app/hook"}, "api.client_id"),
        ("paypal", {}, "api.client_id"),
        ("slack", {}, "api.events"),
        ("shopify", {"accounts": "all"}, "api.accounts"),
    ],
)
def test_a_missing_or_misplaced_option_is_named(provider, options, key):
    with pytest.raises(ValueError, match=key):
        check(provider, ApiOptions(**options))


def test_a_paging_style_names_the_key_that_it_lacks():
    with pytest.raises(ValidationError, match="needs `param`"):
        ApiOptions(events={"path": "/e", "paging": {"style": "page"}})


def test_a_count_of_pages_needs_numbered_pages():
    with pytest.raises(ValidationError, match="only for the style page"):
        ApiOptions(events={"path": "/e", "paging": BY_CURSOR | {"total_pages": "pages"}})


def test_a_described_api_needs_its_address():
    kind = provider_class("slack")
    options = ApiOptions(events={"path": "/e", "paging": {"style": "single"}})

    with pytest.raises(ValueError, match="api_base"):
        connect("slack", kind(["s"], kind.options_type(), "live"), "key", None, options)
