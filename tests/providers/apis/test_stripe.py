import time

import pytest
import stripe as sdk

from hookkeeper.demo.http_double import Answered
from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis import ApiError
from hookkeeper.providers.apis.contract import Feed
from hookkeeper.providers.apis.stripe_objects import RESOURCES
from tests.providers.apis.support import api_for, items

NOW = int(time.time())
DAY = (NOW - 86_400, NOW + 86_400)


@pytest.fixture
def stripe():
    with StripeDouble() as double:
        yield double


@pytest.fixture
def api(stripe):
    with api_for("stripe", stripe) as api:
        yield api


def test_events_of_one_second_are_all_listed_across_pages(stripe, api):
    made = [stripe.create("charge", at=NOW).event["id"] for _ in range(250)]
    stripe.create("charge", at=NOW - 2 * 86_400)

    assert [event.event_id for event in items(api.list_events(Feed(), *DAY))] == made[::-1]


def test_a_list_resumes_from_a_cursor_in_another_client(stripe, api):
    stripe.create_many("charge", [{}] * 150)
    first = next(api.list_objects("charge", None, *DAY))

    with api_for("stripe", stripe) as other:
        rest = items(other.list_objects("charge", None, *DAY, first.cursor))

    assert (len(rest), len({state.id for state in first.items + rest})) == (50, 150)


@pytest.mark.parametrize("type", RESOURCES)
def test_each_type_is_listed_and_fetched_alike(stripe, api, type):
    made = stripe.create(type)

    (listed,) = items(api.list_objects(type, None, *DAY))

    assert listed.data == api.fetch(Snapshot(type, made.id, None)).data == made.object
    assert api.facts(type, listed.data).fields


def test_canceled_subscriptions_are_listed(stripe, api):
    stripe.delete(stripe.create("subscription").id)

    (listed,) = items(api.list_objects("subscription", None, *DAY))

    assert (listed.status, listed.deleted) == ("canceled", False)


def test_thin_events_page_by_link_and_are_named_after_their_twin(stripe, api):
    stripe.page_cap = 1
    charge = stripe.create("charge")
    twin = stripe.thin_event("v1.charge.succeeded", charge.id, twin=charge.event["id"])
    alone = stripe.thin_event("v1.charge.captured", charge.id)

    (feed,) = api.feeds(["v1.charge.*"], [None])

    assert [(event.event_id, event.alias) for event in items(api.list_events(feed, *DAY))] == [
        (alone["id"], None),
        (charge.event["id"], twin["id"]),
    ]


def test_connected_accounts_are_listed_each_on_its_own(stripe):
    made = {(a := stripe.add_account()): stripe.create("charge", account=a) for _ in range(2)}
    stripe.create("charge")

    with api_for("stripe", stripe, accounts="all") as api:
        feeds = api.feeds(["*"], api.accounts())
        found = {f.account: [e.item for e in items(api.list_events(f, *DAY))] for f in feeds}

    assert found == {account: [change.event] for account, change in made.items()}


def test_a_key_of_the_other_mode_is_an_error_not_a_list_of_missed_events(stripe):
    stripe.create("charge")

    with api_for("stripe", stripe, environment="test") as api:  # noqa: SIM117
        with pytest.raises(ApiError, match="live mode"):
            items(api.list_events(Feed(), *DAY))


def test_the_endpoint_is_found_by_its_path_and_pins_the_version(stripe, api):
    stripe.add_endpoint("https://a.example/hooks/stripe-eu", ["invoice.paid"])
    stripe.add_endpoint(
        "https://a.example/hooks/stripe/", ["charge.failed"], api_version="2020-08-27"
    )
    stripe.add_endpoint("https://a.example/hooks/stripe", ["v1.charge.captured"], thin=True)

    found = api.subscription("/hooks/stripe")
    items(api.list_objects("charge", None, *DAY))

    assert found.types == ["charge.failed", "v1.charge.captured"]
    assert stripe.requests[-1].headers["stripe-version"] == found.api_version == "2020-08-27"


def test_endpoints_on_two_hosts_are_told_apart_only_by_id(stripe, api):
    stripe.add_endpoint("https://staging.example/hooks/stripe")
    ours = stripe.add_endpoint("https://a.example/hooks/stripe", ["charge.failed"])

    assert api.subscription("/hooks/stripe") is None
    with api_for("stripe", stripe, endpoint_id=ours["id"]) as told:
        assert told.subscription("/hooks/stripe").types == ["charge.failed"]


@pytest.mark.parametrize("type", ["customer", "invoice"])
def test_a_deleted_object_is_confirmed_gone(stripe, api, type):
    gone = stripe.delete(stripe.create(type).id)

    state = api.fetch(Snapshot(type, gone.id, None))

    assert state.deleted
    assert NOW <= state.at == int(state.at) <= time.time()


@pytest.mark.parametrize("answer", [401, 403, Answered(b"<h1>Not found</h1>", 404)])
def test_a_refusal_or_a_proxys_404_is_not_a_deletion(stripe, api, answer):
    stripe.fail(answer)

    with pytest.raises(ApiError):
        api.fetch(Snapshot("charge", "ch_1", None))


@pytest.mark.parametrize("url", ["https://a.example/v1/x", "//a.example/v1/x", "/v1/../x", ""])
def test_only_stripes_own_paths_are_fetched(api, url):
    assert not api.can_fetch(Snapshot("billing.meter", "m_1", None, url=url))


def test_an_id_cannot_name_another_path(stripe, api):
    api.fetch(Snapshot("charge", "../customers?x=1", None))

    assert stripe.requests[-1].path == "/v1/charges/..%2Fcustomers%3Fx%3D1"


@pytest.mark.parametrize(("status", "advice", "requests"), [(500, "false", 1), (400, "true", 4)])
def test_stripes_advice_on_retrying_overrides_the_status(stripe, api, status, advice, requests):
    stripe.fail(Answered({}, status, {"Stripe-Should-Retry": advice}), times=9)

    with pytest.raises(ApiError):
        api.fetch(Snapshot("charge", "ch_1", None))
    assert len(stripe.requests) == requests


def test_old_and_new_shapes_of_an_object_have_the_same_facts(api):
    old = {"subscription": {"id": "sub_1"}, "customer": {"id": "cus_1"}, "paid": True}
    new = {"parent": {"subscription_details": {"subscription": "sub_1"}}, "customer": "cus_1"}

    assert api.facts("invoice", old) == api.facts("invoice", new)
    assert api.facts("invoice", old).fields == {"subscription": "sub_1", "customer": "cus_1"}


def test_stripes_own_library_reads_the_double(stripe):
    stripe.page_cap = 2
    made = [stripe.create("charge") for _ in range(5)]
    thin = [stripe.thin_event("v1.charge.captured", change.id)["id"] for change in made]
    client = sdk.StripeClient(stripe.api_key, base_addresses={"api": stripe.url})

    events = list(client.v1.events.list().auto_paging_iter())

    assert [event.data.object.id for event in events] == [change.id for change in made[::-1]]
    assert [event.id for event in client.v2.core.events.list().auto_paging_iter()] == thin[::-1]
    with pytest.raises(sdk.InvalidRequestError) as refused:
        client.v1.charges.retrieve("ch_none")
    assert refused.value.code == "resource_missing"


@pytest.mark.parametrize("type", RESOURCES)
def test_the_doubles_fields_are_in_stripes_generated_types(stripe, type):
    made = stripe.create(type)
    generated = sdk.convert_to_stripe_object(made.object).__class__

    assert set(made.object) - set(generated.__annotations__) == set()
    assert set(made.event) <= set(sdk.Event.__annotations__)
