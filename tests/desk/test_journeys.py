"""Chromium against the real server. A console error fails the test that causes it."""

import json
import re
import time

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from hookkeeper.demo.http_double import Answered, HttpDouble
from hookkeeper.operations import users
from hookkeeper.operations.search import MAX_VALUES
from hookkeeper.testing import SECRET
from tests.desk.shop import HANDLERS, deliver, mend
from tests.support import access
from tests.support.installation import Installation, eventually
from tests.support.servers import chromium_path

expect.set_options(timeout=30_000)


class Warehouse(HttpDouble):
    def route(self, asked):
        return Answered({"problem": "Closed for stocktaking", "name": "Sampleton"}, 503)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Warehouse() as warehouse:
        destination = {"url": warehouse.url, "secret": SECRET, "sources": ["stripe"]}
        destination |= {"events": ["order.*"], "breaker_failures": 1, "breaker_seconds": 600}
        config = {"workers": 1, "retry_delays": [600], "destinations": {"warehouse": destination}}
        with Installation(tmp_path_factory.mktemp("desk"), HANDLERS, **config) as site:
            site.start()
            yield site


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path())


@pytest.fixture
def errors():
    yield (errors := [])
    assert errors == []


@pytest.fixture
def page(browser, site, errors):
    context = browser.new_context(base_url=site.url, timezone_id="Asia/Tokyo")
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.add_cookies([access.session_cookie(site, "operator") | {"url": site.url}])
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    yield page
    context.close()


def fail(site, fault, count):
    ids = [f"evt_{fault}{number}" for number in range(count)]
    for id in ids:
        deliver(site, id, fault=fault)
    eventually(lambda: all(site.state(id) == "dead" for id in ids))
    return ids


def poll_now(page):
    """Fire the page's poll without waiting for its timer."""
    with page.expect_response(lambda response: "hx-request" in response.request.headers):
        page.evaluate("""() => {
            const source = document.querySelector("[hx-trigger^=every]");
            htmx.ajax("GET", source.getAttribute("hx-get"), { source, target: source });
        }""")


def test_from_an_email_to_a_fixed_payment_by_keyboard_alone(site, page):
    deliver(
        site, "evt_c1", "customer.created", of={"id": "cus_12"}, email="customer-12@example.com"
    )
    deliver(site, "evt_paid1", customer="cus_12", fault="licence")
    eventually(lambda: site.state("evt_paid1") == "dead")

    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type(" Customer-12@example.com \n")
    expect(page.get_by_role("heading", name="Customer timeline")).to_be_visible()
    page.wait_for_load_state()
    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Invoice paid, €49.00")
    expect(page.locator("#timeline")).to_contain_text("The licence refused in_evt_paid1.")
    expect(page.get_by_text(re.compile(r"\d\d JST")).first).to_be_visible()
    mend(site, "licence")
    page.wait_for_load_state()
    page.keyboard.press("r")

    expect(page.locator("#head .badge")).to_have_text("Done")
    expect(page.locator("#effects")).to_contain_text("€49.00 payment")


def test_trying_one_and_replaying_the_rest_is_two_clicks(site, page):
    ids = fail(site, "mailer", 4)
    deliver(site, "evt_void", "invoice.voided", time.time() + 5, of={"id": f"in_{ids[0]}"})
    eventually(lambda: site.state("evt_void") == "recorded")
    mend(site, "mailer")
    page.goto("/dead-letters")

    page.get_by_role("row", name="The mailer refused").get_by_role("button").click()
    expect(page.locator("#trial")).to_contain_text("The one you tried worked")
    expect(page.get_by_text("1 of them has been superseded")).to_be_visible()
    page.get_by_role("button", name="Replay the rest (2)").dblclick()

    expect(page.locator("#run header .badge")).to_have_text("Finished")
    assert [site.state(id) for id in ids] == ["dead", "done", "done", "done"]


def test_a_pasted_column_is_ticked_discarded_and_restored(site, page):
    ids = fail(site, "printer", 3)
    page.goto("/events")
    column = [*ids, *(f"customer-{n}@accounts.example.com" for n in range(MAX_VALUES - 3))]
    page.evaluate("text => navigator.clipboard.writeText(text)", "\r\n".join(column))
    page.keyboard.press("/")
    page.keyboard.press("ControlOrMeta+v")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Search results")
    expect(page.locator("[data-row]")).to_have_count(3)

    for id in ids[:2]:
        page.get_by_label(f"Tick {id}").check()
    page.get_by_role("button", name="Discard…").click()
    page.get_by_label("Reason").fill("Refunded by hand")
    page.get_by_role("button", name="Discard (2)").click()
    page.get_by_role("button", name="Undo this discard…").wait_for()
    assert [site.state(id) for id in ids] == ["discarded", "discarded", "dead"]
    page.get_by_role("button", name="Undo this discard…").click()
    page.get_by_role("button", name="Undo discard (2)").click()

    expect(page.get_by_role("heading", name="2 of 2 events restored")).to_be_visible()
    assert {site.state(id) for id in ids} == {"dead"}


def test_live_updates_move_no_row_and_keep_the_ticks(site, page):
    [id] = fail(site, "scanner", 1)
    page.goto("/events")
    tick = page.get_by_label(f"Tick {id}")
    tick.check()
    places = "rows => rows.map(row => [row.querySelector('a').href, row.offsetTop])"
    before = tick.bounding_box(), page.eval_on_selector_all("[data-row]", places)
    mend(site, "scanner")
    pk = tick.get_attribute("value")
    assert access.api(site).post(f"/api/v1/events/{pk}/replay", json={}).is_success
    deliver(site, "evt_new1")
    eventually(lambda: site.state(id) == "done")
    poll_now(page)

    expect(page.locator(f"#outcome-{pk} .badge")).to_have_text("Done")
    expect(page.get_by_role("link", name="Show 1 new")).to_be_visible()
    expect(tick).to_be_checked()
    assert (tick.bounding_box(), page.eval_on_selector_all("[data-row]", places)) == before


def test_a_revealed_payload_copies_with_its_exact_numbers(site, page):
    body = (
        '{"id":"evt_n1","big":9007199254740993,"a":[1.10,{"email":"c@example.com"},{}],"t":"\\""}'
    )
    site.send("stripe", body.encode())
    page.goto("/events?q=evt_n1")
    page.locator("a.title").click()
    expect(page.locator(".tree")).not_to_contain_text("c@example.com")

    page.get_by_role("button", name="Reveal").click()
    page.get_by_role("link", name="Mask again").wait_for()
    page.wait_for_load_state()
    page.get_by_role("button", name="Copy JSON").click()
    expect(page.get_by_text("Copied.")).to_be_visible()

    copied = page.evaluate("navigator.clipboard.readText()")
    assert json.loads(copied, parse_float=str) == json.loads(body, parse_float=str)
    page.reload()
    expect(page.locator(".tree")).not_to_contain_text("c@example.com")


def test_a_failing_destination_shows_its_reply_and_circuit_and_can_be_paused(site, page):
    deliver(site, "evt_order1", "order.created")
    eventually(lambda: site.state("evt_order1") == "retrying")
    page.goto("/events?q=evt_order1")
    page.locator("a.title").click()
    expect(page.locator("#timeline")).to_contain_text(
        re.compile(r"HTTP 503 · \d.*stocktaking", re.S)
    )
    expect(page.locator("#timeline")).not_to_contain_text("Sampleton")

    page.goto("/steps")
    row = page.get_by_role("row", name="destination:warehouse")
    expect(row).to_contain_text("Circuit open")
    row.get_by_role("button", name="Pause").click()
    expect(row).to_contain_text("Paused")
    row.get_by_role("button", name="Resume").click()
    expect(row).to_contain_text("Circuit closed")


def test_a_lost_server_and_an_expired_login_each_say_what_to_do(site, page, errors):
    page.goto("/events?state=dead")
    page.route("**/events/live*", lambda route: route.fulfill(status=502), times=1)
    poll_now(page)
    expect(page.locator(".toast")).to_contain_text("may be out of date: reload")

    with site.app.app_context():
        users.remove("operator@example.com", "test")
    poll_now(page)

    expect(page).to_have_url(re.compile(r"/login\?next=/events"))
    errors.clear()  # Chromium logs the two refusals.


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_and_fits_the_screen(site, page, scheme, width):
    [id] = fail(site, scheme, 1)
    site.http.post("/hooks/stripe", content=b"{}")
    [(pk, cause)] = site.query("SELECT id, cause FROM events WHERE event_id = :id", id=id)
    form = {"action": "discard", "state": "dead"}
    preview = access.signed_in(site, "operator").post("/bulk", data=form).headers["location"]
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    paths = ["/", "/events", f"/events/{pk}", "/dead-letters", f"/dead-letters/{cause}", preview]
    paths += [f"/records/stripe/invoice/in_{id}", "/sources"]
    paths += ["/records", "/ledger", "/steps", "/audit", "/bulk"] if scheme == "light" else []

    problems = []
    for path in paths:
        page.goto(path)
        problems += [
            (path, found["id"], found["nodes"][0]["html"][:200])
            for found in Axe().run(page).response["violations"]
            if found["impact"] in ("serious", "critical")
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            problems.append((path, "too wide"))

    assert problems == []
