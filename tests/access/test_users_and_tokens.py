import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import access


def ids(api):
    return {user["email"]: user["id"] for user in api.get("/api/v1/users").json()["items"]}


def test_a_new_role_and_a_removal_apply_to_open_sessions(sandbox):
    api, browser = access.api(sandbox), access.signed_in(sandbox, "viewer")
    url = f"/api/v1/users/{ids(api)['viewer@example.com']}"
    access.add_user(sandbox)

    assert api.patch(url, json={"role": "admin"}).json()["role"] == "admin"
    assert browser.get("/users").status_code == 200
    link = api.post(f"{url}/password-link").json()["url"]
    assert api.delete(url).status_code == 204

    api.post("/api/v1/users", json={"email": "viewer@example.com", "role": "viewer"})
    assert not access.is_signed_in(browser)
    assert access.submit(browser, "/welcome", code=link, password="long enough").status_code == 400
    assert [action for actor, action, _ in access.audited(sandbox) if actor == "token:admin"] == [
        "change-role",
        "create-password-link",
        "remove-user",
        "add-user",
    ]


def test_the_last_admin_stays_even_when_all_are_removed_at_once(sandbox):
    api = access.api(sandbox)
    for n in range(4):
        access.add_user(sandbox, email=f"admin-{n}@example.com")

    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda id: api.delete(f"/api/v1/users/{id}"), ids(api).values())
        assert sorted(answer.status_code for answer in answers) == [204, 204, 204, 400]

    [last] = ids(api).values()
    assert "is the only admin" in api.patch(f"/api/v1/users/{last}", json={"role": "viewer"}).text


def test_a_user_needs_one_email_that_nobody_has(site):
    browser = access.signed_in(site)
    for email in ("", "nobody", "a@b.c, d@e.f", "token:a@b.c", "A <a@b.c>", "a\u202e@b.c"):
        assert (
            "Give one email" in browser.post("/users", data={"email": email, "role": "admin"}).text
        )
    taken = browser.post("/users", data={"email": " Admin@Example.com", "role": "viewer"})
    assert "There is already a user admin@example.com" in taken.text


@pytest.mark.parametrize("ending", ["expired", "revoked"])
def test_a_token_works_until_it_expires_or_is_revoked(sandbox, ending):
    admin = access.api(sandbox)
    wanted = {"name": "monitor", "role": "viewer", "expires_in_days": 2}
    token = admin.post("/api/v1/tokens", json=wanted).json()
    monitor = access.client(sandbox, headers={"Authorization": f"bearer {token['secret']}"})
    sandbox.advance(86400)
    assert monitor.get("/api/v1/stats").status_code == 200

    if ending == "expired":
        sandbox.advance(86400)
    else:
        admin.post(f"/api/v1/tokens/{token['id']}/revoke")

    assert monitor.get("/api/v1/stats").status_code == 401
    listed = admin.get("/api/v1/tokens").json()["items"][0]
    assert listed["state"] == ending
    assert listed["used_at"] > listed["created_at"]
    assert "secret" not in listed


def test_no_secret_is_in_the_database(site):
    browser = access.signed_in(site)
    pages = [
        browser.post("/tokens", data={"name": "a", "role": "admin"}),
        browser.post("/users", data={"email": "new@example.com", "role": "admin"}),
    ]
    shown = [re.search(r'id="secret">[^<]*?([0-9a-f]{48})<', page.text)[1] for page in pages]
    access.add_user(site, "viewer")

    stored = b"".join(file.read_bytes() for file in site.settings.path.parent.glob("*.db*"))

    assert b"new@example.com" in stored
    for secret in (*shown, *browser.cookies.values(), access.PASSWORD):
        assert secret.encode() not in stored
