import csv
import io

import pytest
from sqlalchemy import select

from hookkeeper.errors import PermanentError
from hookkeeper.reconcile import days
from hookkeeper.store.database import db
from hookkeeper.store.tables.desk import AuditEntry
from tests.reconcile.conftest import DAY, HOUR, NOW
from tests.support import access

API = "/api/v1/reconciliation"
AN_HOUR_AGO = NOW - HOUR


@pytest.fixture
def books(make_books, shop):
    return make_books(events=["*"], objects=["charge"], tables=[shop.table])


@pytest.fixture
def misbooked(books, stripe, shop):
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO, amount=4900, currency="eur"))
    shop.book(charge.object, amount=4000)
    return charge


@pytest.fixture
def browser(books):
    return access.signed_in(books.sandbox, "operator")


@pytest.fixture
def api(books):
    return access.api(books.sandbox, "operator")


def audited(books):
    with books.sandbox.app.app_context():
        entries = db.session.scalars(select(AuditEntry).order_by(AuditEntry.id))
        return [e.action for e in entries if e.actor in ("operator@example.com", "token:operator")]


def today(books):
    with books.sandbox.app.app_context():
        return str(days.today())


def test_an_operator_reviews_and_signs_off_the_day(database_url, books, misbooked, browser):
    def post(path, **form):
        return browser.post(f"/reconciliation/{path}", data=form, follow_redirects=True).text

    assert "pay has not been checked today" in browser.get("/reconciliation").text
    assert "Waiting for a worker" in post("sources/pay/run")
    books.sandbox.drain()
    assert browser.get("/reconciliation/runs/1/progress").headers["HX-Refresh"] == "true"
    assert "Today is not settled: 1 difference is open." in browser.get("/reconciliation").text
    assert "€9.00" in browser.get("/reconciliation/runs/1").text
    page = browser.get("/reconciliation/diffs/1").text
    for part in ("€49.00", "€40.00", 'class="changed"', "/events/1", "/records/1"):
        assert part in page
    assert f"https://dashboard.stripe.com/payments/{misbooked.id}" in page

    assert "say why in a note" in post(f"days/pay/{today(books)}/sign-off")
    assert "still there" in post("diffs/1/recheck")
    post("diffs/1/assign", text="finance@example.com")
    assert "&lt;b&gt;Asked" in post("diffs/1/note", text="<b>Asked the shop.</b>")
    assert "Give a reason" in post("diffs/1/accept", text=" ")
    post("diffs/1/accept", text="A voucher.")
    assert "Signed off as repaired" in post(f"days/pay/{today(books)}/sign-off")

    assert "Today is settled" in browser.get("/reconciliation").text
    assert audited(books)[-6:] == [
        "reconcile",
        "recheck-diff",
        "assign-diff",
        "note-diff",
        "accept-diff",
        "sign-off",
    ]


def test_the_api_offers_the_same(database_url, books, misbooked, api, shop):
    run = api.post(f"{API}/runs", json={"source": "pay"}).json()
    assert (run["running"], run["status"]) == (True, "partial")
    assert api.post(f"{API}/runs/{run['id']}/cancel").json()["running"] is False
    assert api.post(f"{API}/runs", json={"source": "pay"}).json()["id"] == run["id"]
    books.sandbox.drain()

    assert api.get(f"{API}/runs").json()["items"][0]["in_question"] == {"EUR": 900}
    (diff,) = api.get(f"{API}/diffs").json()["items"]
    assert (diff["id"], diff["changed"]) == (misbooked.id, ["amount"])
    signed = api.post(f"{API}/sign-offs", json={"source": "pay", "day": today(books), "note": "Ok"})
    assert (signed.json()["state"], signed.json()["sign_off"]["state"]) == ("open", "open")
    shop.db.execute("update payments set amount = 4900")
    rechecked = api.post(f"{API}/diffs/{diff['number']}/recheck").json()
    assert (rechecked["state"], rechecked["history"][0]["text"]) == ("gone", "It is gone.")
    assert [day["state"] for day in api.get(f"{API}?days=2").json()["days"]] == [
        "not run",
        "repaired",
    ]


def test_the_api_does_not_reach_back_before_the_source_existed(api):
    refused = api.post(f"{API}/runs", json={"source": "pay", "from": "10d"})

    assert (refused.status_code, api.get(f"{API}/runs").json()["items"]) == (400, [])


def test_each_day_of_the_calendar_has_its_own_state(make_books, stripe):
    books = make_books(events=["*"], config={"timezone": "UTC"})

    @books.sandbox.handler("pay", "invoice.*")
    def refuse(event, ctx):
        raise PermanentError("No.")

    def next_day(*, run=True):
        if run:
            books.run()
        books.sandbox.drain()
        books.sandbox.advance(DAY)

    books.sandbox.advance(DAY * 1.5 - NOW % DAY)  # Noon, so that no step crosses midnight.
    next_day()
    stripe.create("charge", at=NOW + DAY)
    next_day()
    books.deliver(stripe.create("invoice", total=1250, currency="kwd"))
    next_day()
    stripe.fail(403, path="/v1/events")
    next_day()
    next_day(run=False)
    books.run()

    review = access.api(books.sandbox, "viewer").get(f"{API}?days=6").json()

    states = [day["state"] for day in review["days"]]
    assert states == ["clean", "repaired", "open", "partial", "not run", "open"]
    assert review["days"][2]["unfinished_events"] == {"dead": 1}
    assert review["days"][2]["unfinished_amounts"] == {"KWD": 1250}
    assert review["verdict"] == "Today is not settled: 1 event is dead, held or overdue."


def test_a_day_that_gets_worse_after_it_was_signed_says_so(books, browser, stripe):
    books.run()
    browser.post(f"/reconciliation/days/pay/{today(books)}/sign-off")
    stripe.create("charge", at=AN_HOUR_AGO, event=None)
    books.run()

    assert "The day has changed since" in browser.get("/reconciliation/runs/2").text


def test_text_from_a_table_stays_text_in_the_pages_and_the_csv(books, misbooked, shop, browser):
    shop.db.execute("""update payments set status = '=HYPERLINK("x")<script>'""")
    shop.book(misbooked.object, id="@SUM(A1)")
    books.run()

    rows = list(csv.DictReader(io.StringIO(browser.get("/reconciliation/runs/1/csv").text[1:])))

    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row.values())
    (status,) = (row for row in rows if row["field"] == "status")
    assert (status["local"], status["provider"]) == ("""'=HYPERLINK("x")<script>""", "succeeded")
    assert [(r["provider"], r["local"]) for r in rows if r["field"] == "amount"][-1] == (
        "49.00",
        "40.00",
    )
    assert [row["in_question"] for row in rows if row["in_question"]] == ["49.00"]
    for path in ("", "/runs/1", "/diffs/1", "/diffs/2"):
        page = browser.get(f"/reconciliation{path}").raise_for_status()
        assert "<script>" not in page.text


@pytest.mark.parametrize(
    "path", ["?until=soon", "?until=0001-01-01", "/days/pay/9999-12-31", "/days/no/2026-01-01"]
)
def test_a_day_that_does_not_exist_is_not_found(browser, path):
    assert browser.get(f"/reconciliation{path}").status_code == 404


@pytest.mark.parametrize("path", ["runs", "diffs"])
def test_the_api_pages_by_cursor_and_refuses_a_made_up_one(books, stripe, api, path):
    for _ in range(2):
        stripe.create("charge", at=AN_HOUR_AGO)
        books.run()

    first = api.get(f"{API}/{path}?limit=1").json()
    second = api.get(f"{API}/{path}?limit=1&cursor={first['next']}").json()

    assert (len(second["items"]), second["next"]) == (1, None)
    assert second["items"] != first["items"]
    assert "cursor" in api.get(f"{API}/{path}?cursor=-1").text


def test_only_operators_read_what_people_wrote_about_a_difference_or_a_day(
    books, misbooked, browser
):
    browser.post("/reconciliation/sources/pay/run")
    books.sandbox.drain()
    day = f"/reconciliation/days/pay/{today(books)}"
    browser.post("/reconciliation/diffs/1/note", data={"text": "Testwick rang"})
    browser.post(f"{day}/sign-off", data={"note": "Testwick rang"})
    paths = ["/reconciliation/diffs/1", "/audit"]

    for role in ("viewer", "admin"):
        page, api = access.signed_in(books.sandbox, role), access.api(books.sandbox, role)
        replies = [page.get(path) for path in (*paths, day)]
        replies += [api.get(f"/api/v1{path}") for path in (*paths, "/reconciliation")]
        assert {"Testwick" in r.raise_for_status().text for r in replies} == {role == "admin"}
