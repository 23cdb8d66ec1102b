"""Walks the URL map, so that a route added anywhere is checked too."""

import re

import pytest

from hookkeeper.dashboard.access import roles
from hookkeeper.settings.dashboard import ROLES
from hookkeeper.store.database import db
from hookkeeper.testing import stripe_event
from tests.support import access

OPEN = ("/hooks/", "/healthz", "/readyz", "/static/")
PUBLIC = {"/login", "/login/oidc", "/login/oidc/callback", "/setup", "/welcome"}
OWN_ACCOUNT = {"/logout", "/account"}
FOR_ADMINS = re.compile(r"(/api/v1)?/(users|tokens)\b.*|.*/release")


def routes(site):
    """Yield the method, a path and the declared role of each route that needs a login."""
    for rule in site.app.url_map.iter_rules():
        if not (rule.rule.startswith(OPEN) or rule.rule in PUBLIC):
            path = re.sub(r"<any\(\W*([\w-]+)[^>]*>", r"\1", rule.rule)
            for method in sorted(rule.methods - {"HEAD"}):
                role = roles.declared(site.app.view_functions[rule.endpoint])
                yield method, re.sub(r"<[^>]+>", "999", path), role


def takes_a_token(path):
    return path.startswith(("/api/", "/metrics"))


def test_viewers_read_operators_act_and_admins_manage(site):
    found = list(routes(site))

    assert ("POST", "/users", "admin") in found
    for method, path, role in found:
        assert role in ROLES, path
        assert role != "viewer" or method == "GET" or path in OWN_ACCOUNT, path
        assert role == "admin" or not FOR_ADMINS.fullmatch(path), path


def test_no_route_answers_a_stranger(site):
    stranger = access.client(site)
    for method, path, _role in routes(site):
        response = stranger.request(method, path)
        if takes_a_token(path):
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        else:
            assert response.headers["Location"].startswith("/login"), path


@pytest.mark.parametrize("held", ROLES)
def test_each_route_admits_exactly_the_roles_that_it_declares(site, held):
    browser, program = access.signed_in(site, held), access.api(site, held)
    for method, path, needed in routes(site):
        if path != "/logout":
            status = (program if takes_a_token(path) else browser).request(method, path).status_code
            assert (status == 403) == (ROLES.index(held) < ROLES.index(needed)), (method, path)
            assert status != 401, (method, path)
            assert status < 500, (method, path)


def test_every_change_from_a_page_needs_that_sessions_csrf_token(site):
    browser = access.signed_in(site)
    changes = [(m, p) for m, p, _ in routes(site) if m != "GET" and not takes_a_token(p)]
    for token in ("", access.signed_in(site).headers["X-CSRFToken"]):
        browser.headers["X-CSRFToken"] = token
        for method, path in [*changes, *(("POST", p) for p in ("/login", "/setup", "/welcome"))]:
            response = browser.request(method, path)
            assert response.status_code == 400, path
            assert "This page is out of date" in response.text


def test_a_cookie_does_not_open_the_api_nor_a_token_a_page(site):
    assert access.signed_in(site).get("/api/v1/stats").status_code == 401
    assert not access.is_signed_in(access.api(site))


def test_a_route_that_declares_no_role_is_refused_even_to_admins(site):
    site.app.add_url_rule("/forgotten", "forgotten", lambda: "private")

    assert access.signed_in(site).get("/forgotten").status_code == 403


def test_deliveries_and_health_checks_need_no_login_and_set_no_cookie(site):
    big = stripe_event("invoice.paid", {"id": "in_1", "note": "x" * 2**20})
    stranger = access.client(site)

    for response in (site.send("stripe", big), stranger.get("/healthz"), stranger.get("/readyz")):
        assert response.status_code == 200
        assert "Set-Cookie" not in response.headers


def test_an_expired_login_sends_htmx_to_sign_in_and_back(site):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://hookkeeper.test/users?a=b"}

    response = access.client(site).get("/account", headers=headers)

    assert response.status_code == 401
    assert response.headers["HX-Redirect"] == "/login?next=/users?a%3Db"


@pytest.mark.parametrize("path", ["/login", "/api/v1/stats", "/nowhere"])
def test_responses_are_not_stored_framed_or_open_to_inline_script(site, path):
    headers = access.client(site).get(path).headers

    assert headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_secure_cookies_and_hsts_follow_from_the_public_url(make_site, scheme):
    site = make_site(public_url=f"{scheme}://hooks.example.com")

    headers = access.client(site).get("/login").headers

    assert ("; Secure" in headers["Set-Cookie"]) == (scheme == "https")
    assert ("Strict-Transport-Security" in headers) == (scheme == "https")
    assert "HttpOnly" in headers["Set-Cookie"]


def test_signing_in_over_http_to_an_https_dashboard_says_where_to_go(make_site):
    site = make_site(public_url="https://hooks.example.com")

    response = access.log_in(access.client(site), access.add_user(site))

    assert "Open the dashboard at https://hooks.example.com" in response.text


def test_a_dashboard_on_a_private_http_address_can_be_signed_in_to(make_site):
    site = make_site(public_url="https://hooks.example.com", dashboard_bind="127.0.0.1:8001")

    assert access.log_in(access.client(site), access.add_user(site)).is_redirect


def test_a_large_body_is_refused_outside_the_hooks(site):
    assert access.client(site).post("/login", data={"email": "x" * 300_000}).status_code == 413
    refused = access.api(site).post("/api/v1/tokens", content=b" " * 300_000)
    assert (refused.status_code, refused.json()["error"]["code"]) == (413, "too_large")


def test_a_database_that_is_down_is_said_to_be(site):
    browser, program = access.signed_in(site), access.api(site)
    with site.app.app_context():
        db.engine.dispose()
    site.settings.path.parent.joinpath("hookkeeper.db").unlink()

    assert "The database is not answering" in browser.get("/account").text
    assert program.get("/api/v1/stats").json()["error"]["code"] == "unavailable"
    assert browser.get("/healthz").status_code == 200
