import csv
import html
import io
import re

import pytest
from sqlalchemy.exc import DBAPIError

from hookkeeper import PermanentError, clock
from hookkeeper.alerts import watch
from hookkeeper.dashboard import forms
from hookkeeper.processing.causes import MIXED
from hookkeeper.store import browsing, forgetting, sql
from hookkeeper.store.causes import GROUPS_PER_KIND
from hookkeeper.store.database import transaction
from hookkeeper.testing import Sandbox, stripe_event
from tests.desk.shop import Shop, deliver
from tests.support import access

LISTS = [
    "/",
    "/events",
    "/dead-letters",
    "/records",
    "/ledger",
    "/sources",
    "/steps",
    "/audit",
    "/bulk",
]
PERSON = {
    "customer_email": "customer-12@example.com",
    "customer_name": "Sampleton Testwick",
    "customer_address": {"line1": "12 Example Street"},
    "customer_phone": "+15555550112",
    "client_secret": "pi_1_secret_abcdef",
    "metadata": {"passport": "P-7788"},
}
PRIVATE = ["customer-12", "Sampleton", "Example Street", "5555550112", "_secret_abcdef", "P-7788"]


def words(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def links(response, start):
    return [html.unescape(url) for url in re.findall(f'href="({start}[^"]*)"', response.text)]


def post(person, path, **form):
    return person.post(path, data=form, follow_redirects=True)


def test_every_page_of_a_new_installation_says_what_to_do(shop):
    viewer = access.signed_in(shop.sandbox, "viewer")

    pages = {path: words(viewer.get(path)) for path in LISTS}

    assert "No events yet Give a source's URL" in pages["/events"]
    assert "No worker is running" in pages["/"]
    assert "/hooks/stripe" in pages["/sources"]


def test_personal_data_is_masked_everywhere_until_an_operator_reveals_it(make_sandbox):
    shop = Shop(make_sandbox(dashboard={"mask": ["metadata.passport"]}))

    @shop.sandbox.handler("stripe", "invoice.sent")
    def complain(event, ctx):
        ctx.ledger.post(event.object["customer_email"], 1, "eur")
        raise ValueError(f"{event.object['customer_name'].upper()} is unknown: {event.object}")

    shop.send("evt_0", "invoice.created", of={"id": "in_1"}, created=int(clock.now()) - 9)
    pk = shop.send("evt_1", "invoice.sent", of={"id": "in_1"}, **PERSON)
    shop.sandbox.drain()
    viewer, operator = (access.signed_in(shop.sandbox, role) for role in ("viewer", "operator"))
    paths = [*LISTS, f"/events/{pk}", "/records/stripe/invoice/in_1"]
    paths += links(viewer.get("/dead-letters"), "/dead-letters/")
    paths += [f"/{name}/export" for name in ("events", "records", "ledger", "audit")]

    shown = "".join(operator.get(path).raise_for_status().text for path in paths).lower()

    assert [text for text in PRIVATE if text.lower() in shown] == []
    assert viewer.post(f"/events/{pk}/reveal").status_code == 403
    for path in (f"/events/{pk}/reveal", "/records/1"):
        revealed = operator.post(path).text
        assert all(text in revealed for text in PRIVATE)
    assert "operator@example.com reveal evt_1" in words(viewer.get("/audit?q=evt_1"))


def test_any_authentic_content_shows_as_text_with_exact_numbers(shop):
    nested = "[" * 120 + "]" * 120
    bodies = [
        b'{"id":"<script>1","type":"=cmd|<img src=x>",'
        b'"n":9007199254740993,"f":1.10,"z":"\\u0000\\ud83d"}',
        f'{{"id":"deep","created":1e17,"a":{nested},"b":{list(range(9000))},"c":"last"}}'.encode(),
        b"[1]",
        b"\xff\x00<script>",
    ]
    for body in bodies:
        shop.sandbox.send("stripe", body)
    shop.sandbox.drain()
    operator = access.signed_in(shop.sandbox, "operator")

    pages = [operator.post(f"/events/{pk}/reveal") for pk in range(1, 5)]
    pages += [operator.get(path) for path in [*LISTS, *(f"/events/{pk}" for pk in range(1, 5))]]

    assert not any(re.search("<script>|<img", page.raise_for_status().text) for page in pages)
    assert "n 9007199254740993 f 1.10" in words(pages[0])
    assert "c last" in words(pages[1])
    assert "too large to show in full" in words(pages[1])
    rows = list(csv.reader(io.StringIO(operator.get("/events/export").text)))
    assert rows[-1][3] == "'=cmd|<img src=x>"
    assert operator.post("/events/4/body").content == bodies[3]


def test_an_events_page_tells_its_whole_story(shop):
    first = shop.send("evt_1", of={"id": "in_1"})
    shop.send("evt_1", of={"id": "in_1"})
    shop.sandbox.drain()
    shop.broken = False
    operator = access.signed_in(shop.sandbox, "operator")
    post(operator, f"/events/{first}/act", action="replay")
    shop.sandbox.drain()
    second = shop.send("evt_2", of={"id": "in_1"})
    shop.sandbox.drain()

    story = words(operator.get(f"/events/{first}"))

    assert re.search(
        "Invoice paid, €49.00 Done.*Received from stripe.*Sent again once.*fulfil failed"
        ".*No plan for in_1.*operator@example.com replayed it.*fulfil succeeded.*Posted €49.00",
        story,
    )
    skipped = operator.get(f"/events/{second}")
    assert "Already done by evt_1" in words(skipped)
    assert f"/events/{first}" in links(skipped, "/events/")
    assert "EUR · 1 entry €49.00" in words(operator.get("/ledger"))


def test_next_and_previous_stay_within_a_failure_group(shop):
    pks = shop.fail(2)
    shop.send("evt_fine", "invoice.sent")
    pks.append(shop.send("evt_last"))
    shop.sandbox.drain()

    page = access.signed_in(shop.sandbox, "viewer").get(f"/events/{pks[1]}")

    keys = re.findall(r'href="/events/(\d+)" data-key="(.)"', page.text)
    assert keys == [(str(pks[2]), "k"), (str(pks[0]), "j")]


def test_a_double_click_repeats_steps_once(small_shop):
    small_shop.broken = False
    [pk] = small_shop.fail(1)
    operator = access.signed_in(small_shop.sandbox, "operator")
    mark = re.search(r'name="mark" value="(\d+)"', operator.get(f"/events/{pk}").text)[1]

    for _ in range(2):
        page = post(operator, f"/events/{pk}/act", action="replay-again", mark=mark)
        small_shop.sandbox.drain()

    assert small_shop.fulfilled == ["evt_0", "evt_0"]
    assert "dealt with meanwhile" in words(page)


def test_a_double_click_tries_one_event(shop):
    shop.fail(3)
    operator = access.signed_in(shop.sandbox, "operator")
    page = operator.get("/dead-letters")
    [group] = links(page, "/dead-letters/")
    mark = re.search(r'"mark" value="(\d+)"', page.text)[1]

    pages = [words(post(operator, f"{group}/try", mark=mark)) for _ in range(2)]

    assert shop.find(state="pending") == ["evt_0"]
    assert "2 more events" in pages[0]
    assert "Tried evt_0" in pages[1]


def test_only_an_admin_releases_whether_one_event_or_many(small_shop):
    small_shop.sandbox.send("stripe", {"id": "evt_1", "type": "invoice.sent", "livemode": False})
    operator, admin = (access.signed_in(small_shop.sandbox, role) for role in ("operator", "admin"))
    preview = post(admin, "/bulk", action="release", state="held").url.path

    for path in ("/events/1/act", "/bulk", f"{preview}/start"):
        assert post(operator, path, action="release", reason="Why not").status_code == 403
    post(admin, f"{preview}/start", reason="Checked")
    small_shop.sandbox.drain()

    assert small_shop.sandbox.event("evt_1").state == "recorded"


def test_a_group_has_an_owner_and_notes_and_reopens_when_it_recurs(make_sandbox):
    shop = Shop(make_sandbox(sources={"stripe": {"provider": "stripe", "owner": "Payments"}}))
    shop.fail(3)
    operator = access.signed_in(shop.sandbox, "operator")
    assert "No plan for …. 3 dead · fulfil · PermanentError Payments" in words(operator.get("/"))
    [group] = set(links(operator.get("/"), "/dead-letters/"))

    post(operator, group, owner="Billing")
    post(operator, group, note="The catalogue lacks a plan.")
    post(operator, group, state="resolved")
    assert "No plan for" not in words(operator.get("/"))
    shop.send("evt_again")
    shop.sandbox.drain()

    assert "4 dead · fulfil · PermanentError Billing" in words(operator.get("/"))
    assert re.search("open again.*The catalogue lacks a plan", words(operator.get(group)))


def test_free_text_makes_only_so_many_groups(shop):
    @shop.sandbox.handler("stripe", "invoice.sent")
    def ramble(event, ctx):
        raise ValueError(event.object["word"])

    for length in range(1, GROUPS_PER_KIND + 6):
        shop.send(f"evt_{length}", "invoice.sent", word="o" * length)
    shop.sandbox.drain()

    page = access.signed_in(shop.sandbox, "viewer").get("/dead-letters")
    assert len(set(links(page, "/dead-letters/"))) == GROUPS_PER_KIND + 1
    assert f"{MIXED} ramble · ValueError 0 5" in re.sub(r"\S*ramble", "ramble", words(page))


def test_a_records_page_shows_changes_in_the_providers_order_and_flags_ties(shop):
    now = int(clock.now())
    shop.send("evt_2", "invoice.voided", of={"id": "in_1"}, status="void", created=now)
    shop.send("evt_1", "invoice.finalized", of={"id": "in_1"}, status="open", created=now)
    for number in (3, 4):
        shop.send(f"evt_{number}", "price.updated", of={"id": "p/1"}, amount=number, created=now)
    shop.sandbox.drain()
    viewer = access.signed_in(shop.sandbox, "viewer")

    story = words(viewer.get("/records/stripe/invoice/in_1"))
    [tied] = links(viewer.get("/records?tied=yes"), "/records/[0-9]")

    assert re.search("evt_2 · gave the current state status open → void.*evt_1", story)
    assert "This record is tied" in words(viewer.get(tied))
    assert "1 record may be out of date" in words(viewer.get("/"))


def test_each_bar_opens_the_events_that_it_counts(shop):
    shop.fail(2)
    shop.sandbox.advance(600)
    shop.send("evt_later", "invoice.sent")
    viewer = access.signed_in(shop.sandbox, "viewer")
    page = viewer.get("/?period=hour")

    received, failed = (links(page, rf"/events\?{start}=") for start in ("from", "by"))

    def opened(urls):
        return {id for url in urls for id in re.findall(r"· (evt_\w+)", words(viewer.get(url)))}

    assert opened(failed) == {"evt_0", "evt_1"}
    assert opened(received) == {"evt_0", "evt_1", "evt_later"}


def test_a_list_without_an_index_says_when_it_stopped_looking(shop, monkeypatch):
    monkeypatch.setattr(browsing, "LOOK_AT", 2)
    shop.fail(6)
    operator = access.signed_in(shop.sandbox, "operator")
    for pk in range(1, 7):
        post(operator, f"/events/{pk}/act", action="discard", reason=f"Ticket 50%-{pk}")

    first = operator.get("/audit", params={"q": "ticket 50%-1"})
    [further] = links(first, r"/audit\?q=[^\"]*cursor")

    assert "Nothing so far" in words(first)
    assert "discard evt_0" in words(operator.get(further))
    assert "discard evt_0" in words(operator.get("/audit?q=evt_0"))


@pytest.mark.parametrize("change", ["DELETE FROM audit_log", "UPDATE audit_log SET actor = 'x'"])
def test_the_database_refuses_to_change_the_audit_log(shop, change):
    shop.fail(1)
    shop.sandbox.act("replay", "evt_0")

    with shop.app.app_context(), pytest.raises(DBAPIError, match="append-only"), transaction():
        sql.run(change)


def test_an_empty_search_offers_the_provider_and_a_bad_filter_keeps_the_form(small_shop):
    small_shop.fail(1)
    viewer = access.signed_in(small_shop.sandbox, "viewer")

    nothing = viewer.get("/events", params={"q": " nobody@example.com "})
    unreadable = viewer.get("/events?from=soonish")

    assert links(nothing, "https://dashboard.stripe.com") == [
        "https://dashboard.stripe.com/search?query=nobody%40example.com"
    ]
    assert unreadable.status_code == 400
    assert 'value="soonish"' in unreadable.text
    assert "No event mentions 1 of the 2 values: evt_9" in words(
        viewer.get("/events?q=evt_0,evt_9")
    )


def test_a_shared_link_means_the_same_period_in_any_zone(small_shop):
    viewer = access.signed_in(small_shop.sandbox, "viewer")
    viewer.cookies["zone"] = "Asia/Tokyo"

    own = words(viewer.get("/events?from=2026-03-02"))
    shared = words(viewer.get("/events?from=2026-03-02&zone=Europe/Paris"))

    assert "2026-03-02 00:00:00+09:00" in own
    assert "2026-03-02 00:00:00+01:00" in shared


def test_an_erased_event_is_still_found_and_explained_but_cannot_be_replayed(small_shop):
    [pk] = small_shop.fail(1)
    with small_shop.app.app_context(), transaction():
        forgetting.drop_payloads([pk])
    operator = access.signed_in(small_shop.sandbox, "operator")

    page = operator.get(f"/events/{pk}")

    assert "The payload has been erased" in words(page)
    assert 'value="replay"' not in page.text
    assert f"/events/{pk}" in links(
        operator.get("/events/evt_0", follow_redirects=True), "/events/"
    )
    assert "payload is gone" in words(operator.get("/records/stripe/invoice/in_evt_0"))


def test_a_silent_source_and_a_stalled_queue_are_shown_with_their_owners(closing):
    site = closing(Sandbox(sources={"stripe": {"provider": "stripe", "owner": "Payments"}}))
    for day in range(3):
        deliver(site, f"evt_{day}")
        site.advance(3600)
        for number in range(10 if day < 2 else 0):
            deliver(site, f"evt_{day}_{number}")
        site.advance(23 * 3600 if day < 2 else 3 * 3600)
    with site.app.app_context():
        watch.check(site.settings, clock.now())
    viewer = access.signed_in(site, "viewer")

    overview = words(viewer.get("/"))

    assert re.search("Nothing is arriving from stripe .*? events. Payments", overview)
    assert re.search("Events are waiting for a worker .*? the engineer on call", overview)
    assert re.search(
        "Silent Nothing is arriving.*Secret 1 is in use", words(viewer.get("/sources"))
    )


def test_many_sources_and_failure_groups_are_listed_and_each_can_be_reached(closing, monkeypatch):
    monkeypatch.setattr(forms, "PAGE_SIZE", 2)
    site = closing(Sandbox(sources={f"shop-{n}": {"provider": "stripe"} for n in range(9)}))

    def refuse(event, ctx):
        raise PermanentError("No.")

    for name in ("shop-0", "shop-1", "shop-2"):
        site.handler(name, "*", name=name)(refuse)
        site.send(name, stripe_event("invoice.paid", {"id": "in_1"}))
    site.drain()
    viewer = access.signed_in(site, "viewer")

    groups = viewer.get("/dead-letters")
    more = viewer.get(*links(groups, r"/dead-letters\?skip"))
    assert len({*links(groups, "/dead-letters/"), *links(more, "/dead-letters/")}) == 3
    sources = links(viewer.get("/sources"), r"/sources\?")
    assert len(sources) == 9
    assert "Last delivery Invoice paid" in words(viewer.get(sources[2]))


def test_an_event_discarded_while_held_changed_nothing_in_its_record(small_shop):
    site = small_shop.sandbox
    small_shop.send("evt_1", of={"id": "in_1"}, status="paid", created=1)
    voided = {"id": "in_1", "status": "void"}
    site.send("stripe", stripe_event("invoice.voided", voided, id="evt_2", livemode=False))
    site.drain()
    site.act("discard", "evt_2")

    versions = access.api(site).get("/api/v1/record-versions/stripe/invoice/in_1").json()["items"]

    assert [version["changes"] for version in versions] == [None, None]
    assert "so it changed nothing" in access.signed_in(site).get("/records/1").text
