"""Against a real OpenID Connect server on loopback."""

import httpx
import pytest

from hookkeeper.errors import UserError
from hookkeeper.operations.sign_in import by_password
from tests.support import access

ADMIN = {"email": "a@example.com", "groups": ["platform"]}
CALLBACK = "http://hookkeeper.test/login/oidc/callback"


@pytest.fixture
def sso_site(make_site, identity_provider):
    return lambda **changes: make_site(dashboard={"oidc": identity_provider.settings | changes})


def sign_in(site, provider, subject, **claims):
    """Return the browser, and the answer to its return from the provider."""
    browser = access.client(site)
    authorize = browser.get("/login/oidc?next=/account").headers["Location"]
    return browser, browser.get(provider.approve(authorize, subject, **claims))


def roles(site):
    return {u["email"]: u["role"] for u in access.api(site).get("/api/v1/users").json()["items"]}


def test_the_role_follows_the_groups_at_each_sign_in(make_sandbox, identity_provider):
    site = make_sandbox(dashboard={"oidc": identity_provider.settings})
    person = {"subject": "u1", "email": "A@example.com"}

    first, answer = sign_in(site, identity_provider, **person, groups=["finance", "platform"])
    assert answer.headers["Location"] == "/account"
    assert roles(site) == {"a@example.com": "admin"}

    sign_in(site, identity_provider, **person, groups="support")
    assert roles(site) == {"a@example.com": "operator"}
    assert first.get("/users").status_code == 403

    _, answer = sign_in(site, identity_provider, **person, groups=["sales"])
    assert "is in no group that has a role" in answer.text
    assert not access.is_signed_in(first)
    assert roles(site) == {}


def test_only_a_verified_email_takes_over_a_password_account(sso_site, identity_provider):
    site = sso_site()
    person = {"email": access.add_user(site, "viewer"), "groups": ["support"]}

    unverified, answer = sign_in(site, identity_provider, "u2", **person)
    assert "Another user here has the email" in answer.text
    assert not access.is_signed_in(unverified)

    verified, _ = sign_in(site, identity_provider, "u2", **person, email_verified=True)
    assert access.is_signed_in(verified)
    with site.app.app_context(), pytest.raises(UserError, match="wrong"):
        by_password(person["email"], access.PASSWORD, "127.0.0.1")

    namesake, _ = sign_in(site, identity_provider, "u3", **person, email_verified=True)
    assert not access.is_signed_in(namesake)


def test_a_new_email_stays_the_same_user_who_cannot_set_a_password(sso_site, identity_provider):
    site = sso_site(groups_claim="roles")
    for email in ("old@example.com", "new@example.com"):
        browser, _ = sign_in(site, identity_provider, "u4", email=email, roles=["finance"])

    assert roles(site) == {"new@example.com": "viewer"}
    new = {"current": "", "password": "long enough", "repeated": "long enough"}
    assert access.submit(browser, "/account", **new).status_code == 400


def test_a_callback_works_once_and_only_in_the_browser_that_began(sso_site, identity_provider):
    site = sso_site()
    began, other = access.client(site), access.client(site)
    authorize = began.get("/login/oidc").headers["Location"]
    callback = identity_provider.approve(authorize, "u5", **ADMIN)
    before = access.client(site, cookies=dict(began.cookies))

    assert "code_challenge_method=S256" in authorize
    assert "began in another browser" in other.get(callback).text
    assert began.get(callback).status_code == 302
    assert before.get(callback).status_code == 401


def test_an_id_token_made_for_another_sign_in_is_refused(sso_site, identity_provider):
    browser = access.client(sso_site())
    authorize = httpx.URL(browser.get("/login/oidc").headers["Location"])

    callback = identity_provider.approve(authorize.copy_set_param("nonce", "x"), "u6", **ADMIN)

    assert "could not be accepted" in browser.get(callback).text
    assert not access.is_signed_in(browser)


def test_each_failure_is_explained_on_the_sign_in_page(sso_site, identity_provider):
    site = sso_site()
    denied = access.client(site).get(f"{CALLBACK}?error=access_denied&error_description=Call+us")
    assert "did not let you in" in denied.text
    assert "Call us" not in denied.text
    assert "sent no email" in sign_in(site, identity_provider, "u7", groups=["support"])[1].text

    wrong_secret = sso_site(client_secret="wrong")
    _, answer = sign_in(wrong_secret, identity_provider, "u7", email="a@example.com")
    assert "client_secret" in answer.text

    broken = sso_site(issuer=identity_provider.settings["issuer"] + "/no-such-realm")
    assert "did not answer as expected" in access.client(broken).get("/login/oidc").text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"issuer": "http://id.example.com"}, "dashboard.oidc.issuer: must start with https://"),
        ({"viewer_groups": [], "operator_groups": [], "admin_groups": []}, "name a group"),
    ],
)
def test_an_unsafe_or_useless_configuration_stops_start_up(sso_site, changes, message):
    with pytest.raises(UserError, match=message):
        sso_site(**changes)


def test_taking_a_password_account_over_ends_its_sessions_and_links(sso_site, identity_provider):
    site = sso_site()
    by_password, email = access.signed_in(site, "viewer"), "viewer@example.com"
    link = access.api(site).post("/api/v1/users/1/password-link").json()["url"]

    sign_in(site, identity_provider, "u8", email=email, email_verified=True, groups=["platform"])

    assert not access.is_signed_in(by_password)
    late = access.submit(access.client(site), "/welcome", code=link, password=access.PASSWORD)
    assert late.status_code == 400


def test_a_second_try_still_leads_to_the_page_that_was_wanted(sso_site, identity_provider):
    _, refused = sign_in(sso_site(), identity_provider, "u10", email="a@example.com", groups=[])

    assert 'href="/login/oidc?next=/account"' in refused.text
