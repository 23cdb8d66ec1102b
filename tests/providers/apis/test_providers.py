import json
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from hookkeeper.demo.http_double import Answered
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis import ApiError, shopify
from hookkeeper.providers.apis.contract import Feed
from hookkeeper.providers.apis.errors import Unconfirmed
from tests.doubles.github import HOOK, GitHubDouble
from tests.doubles.paypal import CLIENT_ID, PayPalDouble
from tests.doubles.rest import PaddleDouble, SquareDouble
from tests.doubles.shopify import ShopifyDouble
from tests.providers.apis.support import api_for, items

NOW = time.time()
HOUR = (NOW - 3600, NOW + 3600)


def events(api):
    return items(api.list_events(Feed(), *HOUR))


@pytest.fixture
def github():
    with GitHubDouble() as double, api_for("github", double, hook=HOOK) as api:
        yield double, api


@pytest.fixture
def paypal():
    with PayPalDouble() as double, api_for("paypal", double, client_id=CLIENT_ID) as api:
        yield double, api


@pytest.fixture
def shop():
    with ShopifyDouble() as double, api_for("shopify", double) as api:
        yield double, api


def test_github_stops_listing_once_it_is_past_the_window(github):
    double, api = github
    double.page_cap = 2
    for age in (9000, 8000, 7000, 6000, 5000, 4000, 30, 20, 10):
        double.add_delivery("issues", {"action": "opened"}, at=NOW - age)

    assert [event.type for event in events(api) if event.created_at > HOUR[0]] == [
        "issues.opened"
    ] * 3
    assert len(double.requests) == 3


def test_a_github_delivery_is_rebuilt_under_its_guid(github):
    double, api = github
    sent = double.add_delivery("issues", {"action": "opened", "issue": {"id": 2**53 + 1}})

    delivery = api.delivery(events(api)[0].item)

    identity = api.provider.identify(json.loads(delivery.body), delivery.headers, delivery.body)
    assert (identity.event_id, identity.object_id) == (sent["guid"], "9007199254740993")


def test_githubs_403_is_waited_out_only_when_it_is_a_rate_limit(github):
    double, api = github
    double.throttle()
    double.fail(Answered({"message": "You have exceeded a secondary rate limit."}, 403))
    double.fail(403)

    with pytest.raises(ApiError, match="permission"):
        events(api)
    assert api.waits == [pytest.approx(100, abs=30), 60]


def test_a_github_app_signs_its_own_token():
    key = rsa.generate_private_key(65537, 2048)
    with GitHubDouble() as double:
        double.app_key = key.public_key()
        double.api_key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        ).decode()
        double.add_delivery("push", {})

        with api_for("github", double, hook="app/hook", client_id="Iv1.1") as api:
            assert len(events(api)) == 1


def test_paypals_links_are_followed_on_the_configured_host_with_a_renewed_token(paypal):
    double, api = paypal
    double.page_cap = 2
    assert events(api) == []
    made = [double.add_event("PAYMENT.CAPTURE.COMPLETED", "capture") for _ in range(5)]
    double.token = "token-2"
    double.throttle(after=3)

    assert [event.event_id for event in events(api)] == [event["id"] for event in made[::-1]]


def test_a_wrong_paypal_secret_is_not_retried(paypal):
    double, api = paypal
    double.api_key = "another"

    with pytest.raises(ApiError, match="refused"):
        events(api)
    assert len(double.requests) == 1


def test_paypal_says_what_the_endpoint_subscribes_to(paypal):
    double, api = paypal
    types = [{"name": "PAYMENT.CAPTURE.COMPLETED"}]
    double.webhooks = [{"id": "1", "url": "https://a.example/hooks/pay", "event_types": types}]

    assert api.subscription("/hooks/pay").types == ["PAYMENT.CAPTURE.COMPLETED"]
    assert api.subscription("/hooks/other") is None


@pytest.mark.parametrize("kind", ["capture", "refund", "checkout-order"])
def test_paypals_objects_are_fetched_as_its_webhooks_name_them(paypal, kind):
    double, api = paypal
    sent = api.provider.snapshot(double.add_event("SOME.EVENT", kind, value="10.50"), {})

    fetched = api.fetch(sent)

    assert (fetched.type, fetched.data, fetched.status) == (kind, sent.data, sent.status)
    assert api.facts(kind, fetched.data).amount == 1050
    double.resources.clear()
    assert api.fetch(sent).deleted


def test_an_unpaid_paypal_order_that_expired_is_not_called_deleted(paypal):
    with pytest.raises(Unconfirmed):
        paypal[1].fetch(Snapshot("checkout-order", "1", {"status": "APPROVED"}))


def test_shopify_lists_past_its_paging_limit_and_resumes(shop, monkeypatch):
    double, api = shop
    monkeypatch.setattr(shopify, "ORDERS_PER_QUERY", 4)
    double.page_cap, double.paging_limit = 2, 5
    made = {double.add_order(at=NOW - n // 2)["legacyResourceId"] for n in range(13)}

    pages = list(api.list_objects("order", None, *HOUR))

    assert {state.id for state in items(pages)} == made
    resumed = api.list_objects("order", None, *HOUR, pages[2].cursor)
    assert [state.id for state in items(resumed)] == [state.id for state in items(pages[3:])]


def test_shopifys_throttling_and_denial_are_read_from_a_200(shop):
    double, api = shop
    double.throttle()
    double.scopes = ()

    with pytest.raises(ApiError, match="read_orders"):
        items(api.list_objects("order", None, *HOUR))
    assert api.waits == [0.5]


def test_a_shopify_order_is_fetched_as_its_webhook_names_it(shop):
    double, api = shop
    body = double.webhook(double.add_order())
    sent = api.provider.snapshot(body, {"x-shopify-topic": "orders/paid"})

    fetched = api.fetch(sent)

    assert (fetched.id, fetched.status, fetched.at) == (sent.id, sent.status, sent.at)
    assert api.facts("order", fetched.data).amount == api.facts("order", body).amount == 1000


def test_an_old_shopify_order_that_is_hidden_is_not_called_deleted(shop):
    double, api = shop
    old, new = double.add_order(at=NOW - 90 * 86_400), double.add_order()
    double.remove(new)

    assert api.fetch(Snapshot("order", new["legacyResourceId"], double.webhook(new))).deleted
    with pytest.raises(Unconfirmed):
        api.fetch(Snapshot("order", old["legacyResourceId"], double.webhook(old)))


@pytest.mark.parametrize(("name", "kind"), [("paddle", PaddleDouble), ("square", SquareDouble)])
def test_a_preset_lists_the_windows_events_with_no_configuration(name, kind):
    with kind() as double, api_for(name, double) as api:
        double.page_cap = 2
        assert events(api) == []
        double.add_event(at=NOW - 7200)
        made = [double.add_event() for _ in range(5)]
        double.throttle(after=1)

        listed = events(api)

    assert [event.event_id for event in listed] == [event["event_id"] for event in made]
    assert json.loads(api.delivery(listed[0].item).body) == made[0]


@pytest.mark.parametrize("given", ["token", "public"])
def test_a_github_app_without_its_private_key_is_told_so(given):
    public = rsa.generate_private_key(65537, 2048).public_key()
    pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.PKCS1)
    with GitHubDouble() as double:
        double.api_key = pem.decode() if given == "public" else "ghp_token"
        api = api_for("github", double, hook="app/hook", client_id="Iv1.1")

        with api, pytest.raises(ApiError, match="private key"):
            events(api)
