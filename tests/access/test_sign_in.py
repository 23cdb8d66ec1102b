import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookkeeper.operations import passwords, users
from tests.support import access
from tests.support.access import PASSWORD, is_signed_in, log_in


def test_a_session_starts_under_a_new_cookie_and_ends_for_good(sandbox):
    email, browser = access.add_user(sandbox), access.client(sandbox)
    browser.get("/login")
    before = dict(browser.cookies)

    assert log_in(browser, f" {email.upper()} ", next="/users").headers["Location"] == "/users"

    copied = access.client(sandbox, cookies=dict(browser.cookies))
    assert is_signed_in(copied)
    assert not is_signed_in(access.client(sandbox, cookies=before))
    browser.post("/logout", data={"csrf_token": access.csrf_token(browser.get("/account"))})
    assert not is_signed_in(copied)
    assert (email, "sign-in", email) in access.audited(sandbox)


def test_a_wrong_password_and_an_unknown_email_get_the_same_answer(sandbox):
    email, browser = access.add_user(sandbox), access.client(sandbox)
    with sandbox.app.app_context():
        users.add("invited@example.com", "admin", "test")
    tries = [(email, "wrong"), (email, ""), ("x@example.com", PASSWORD), ("é" * 5000, "é" * 5000)]

    for typed, password in [*tries, ("invited@example.com", "")]:
        response = log_in(browser, typed, password)
        assert response.status_code == 401
        assert "The email or the password is wrong." in response.text
    assert log_in(browser, "a\0@example.com").status_code == 400
    assert not is_signed_in(browser)


def test_an_accent_matches_however_the_keyboard_composes_it(site):
    with site.app.app_context():
        users.add("a@example.com", "viewer", "test", "caf\u00e9 au lait")

    assert log_in(access.client(site), "a@example.com", "cafe\u0301 au lait").status_code == 302


def test_signing_in_never_leads_to_another_site(site):
    browser = access.signed_in(site)
    for target in (
        "//example.com",
        "/\\example.com",
        "https://example.com",
        "/\t/example.com",
        "/\n",
    ):
        assert browser.get("/login", params={"next": target}).headers["Location"] == "/"


def test_a_form_left_open_works_until_the_session_ends(site, monkeypatch):
    browser = access.client(site)
    log_in(browser, access.add_user(site))
    form = {"csrf_token": access.csrf_token(browser.get("/tokens")), "name": "a", "role": "viewer"}

    later = time.time() + 11 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert browser.post("/tokens", data=form).status_code == 200
    site.advance(3601)
    assert browser.post("/tokens", data=form).headers["Location"] == "/login"


def test_two_installations_on_one_host_keep_their_own_cookies(make_site):
    names = {access.session_cookie(make_site())["name"] for _ in range(2)}

    assert len(names) == 2


def test_a_burst_of_guesses_gets_ten_tries_and_then_waits(sandbox):
    email = access.add_user(sandbox)

    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: log_in(access.client(sandbox), email, "wrong"), range(16))
        assert sorted(answer.status_code for answer in answers) == [401] * 10 + [429] * 6

    refused = log_in(access.client(sandbox), email)
    assert refused.status_code == 429
    sandbox.advance(int(refused.headers["Retry-After"]))
    assert log_in(access.client(sandbox), email).status_code == 302


def test_right_passwords_are_not_counted_as_guesses(site):
    email = access.add_user(site)

    assert {log_in(access.client(site), email).status_code for _ in range(12)} == {302}


@pytest.mark.parametrize(("proxies", "status"), [([], 429), (["127.0.0.1"], 302)])
def test_a_forwarded_address_counts_only_behind_a_declared_proxy(make_site, proxies, status):
    site = make_site(receiver={"trusted_proxies": proxies})
    email = access.add_user(site)

    def via(addresses):
        return access.client(site, headers={"X-Forwarded-For": addresses})

    guesses = [log_in(via(f"192.0.2.{n}, 198.51.100.1"), email, "wrong") for n in range(11)]

    assert guesses[-1].status_code == 429
    assert log_in(via("198.51.100.2"), email).status_code == status


@pytest.mark.parametrize("limit", ["PER_ACCOUNT", "PER_ADDRESS"])
def test_spreading_guesses_over_addresses_or_accounts_is_limited(make_site, monkeypatch, limit):
    site = make_site(receiver={"trusted_proxies": ["127.0.0.1"]})
    monkeypatch.setattr(passwords, limit, 3)

    def guess(n):
        address, account = (n, 0) if limit == "PER_ACCOUNT" else (0, n)
        browser = access.client(site, headers={"X-Forwarded-For": f"192.0.2.{address}"})
        return log_in(browser, f"user-{account}@example.com").status_code

    assert [guess(n) for n in range(4)] == [401, 401, 401, 429]


def test_changing_a_password_ends_every_other_session(sandbox):
    email = access.add_user(sandbox, "viewer")
    here, elsewhere = access.signed_in(sandbox, "viewer"), access.signed_in(sandbox, "viewer")

    def change(current, new="a new password", repeated="a new password"):
        return access.submit(here, "/account", current=current, password=new, repeated=repeated)

    assert "The current password is wrong" in change("wrong").text
    assert "differ" in change(PASSWORD, repeated="another").text
    assert "8 to 1,000 characters" in change(PASSWORD, "short", "short").text
    assert is_signed_in(elsewhere)
    assert change(PASSWORD).status_code == 302

    assert "Your password is changed" in here.get("/account").text
    assert "Your password is changed" not in here.get("/account").text
    assert not is_signed_in(elsewhere)
    assert log_in(elsewhere, email).status_code == 401
    assert log_in(elsewhere, email, "a new password").status_code == 302
