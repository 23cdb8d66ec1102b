import pytest

from hookkeeper.testing import Sandbox
from tests.desk.shop import deliver
from tests.desk.test_pages import words
from tests.support import access

CUSTOMER = {"id": "cus_1", "object": "customer", "email": "customer-12@example.com"}
CHARGE = {"object": "charge", "customer": "cus_1", "amount": 4900, "currency": "eur"}


@pytest.fixture
def site(closing, stripe_double):
    items = [CUSTOMER | {"name": "Testwick"}, CHARGE | {"id": "ch_1"}, CHARGE | {"id": "ch_2"}]
    items += [CHARGE | {"id": "ch_3", "customer": "cus_2"}]
    items += [{"id": "evt_1", "object": "event", "type": "charge.succeeded"}]
    stripe_double.state.add(None, enumerate(items, 1_700_000_000))
    keys = {"provider": "stripe", "api_key": stripe_double.api_key, "api_base": stripe_double.url}
    return closing(Sandbox(sources={"stripe": keys}))


def asked(site, q):
    viewer = access.signed_in(site, "viewer")
    return words(viewer.get("/look-up", params={"source": "stripe", "q": q}))


def test_an_email_that_finds_nothing_leads_to_the_payments_that_the_provider_has(site):
    deliver(site, "evt_9", "charge.succeeded", of={"id": "ch_1"})
    site.drain()
    search = access.signed_in(site, "viewer").get("/events?q=Customer-12@example.com")

    page = asked(site, "Customer-12@example.com")

    assert 'action="/look-up"' in search.text
    assert "Customer cus_1 No event" in page
    assert "Charge, €49.00 ch_1 See its events" in page
    assert "Charge, €49.00 ch_2 No event" in page
    assert "ch_3" not in page
    assert "Testwick" not in page


@pytest.mark.parametrize(
    ("q", "answer"),
    [
        ("ch_3", "Charge, €49.00 ch_3 No event"),
        ("evt_1", "evt_1 No event charge.succeeded"),
        ("ch_4", "did not find it either"),
        ("ch_/../../customers", "did not find it either"),
        ("customer-13@example.com", "did not find it either"),
        ("order-1001", "cannot be asked for this"),
    ],
)
def test_the_page_says_what_the_provider_answered(site, q, answer):
    assert answer in asked(site, q)


def test_a_provider_that_refuses_is_not_taken_to_have_nothing(site, stripe_double):
    stripe_double.api_key = "another"

    assert "Stripe could not be asked" in asked(site, "ch_1")


def test_the_api_asks_the_provider_too(site):
    viewer = access.api(site, "viewer")

    [item] = viewer.get("/api/v1/look-up?source=stripe&q=ch_3").json()["items"]

    assert (item["id"], item["amount"], item["is_here"]) == ("ch_3", 4900, False)
    assert viewer.get("/api/v1/look-up?source=stripe&q=order-1001").status_code == 400
