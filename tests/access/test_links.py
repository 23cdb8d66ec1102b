from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from hookkeeper.operations import links
from tests.support import access


def use(site, link, email="", password="a new password", browser=None):
    address, browser = urlsplit(link), browser or access.client(site)
    fields = {"code": address.fragment, "email": email, "password": password}
    return access.submit(browser, address.path, **fields)


def made(site, make, *arguments):
    with site.app.app_context():
        return make("http://hookkeeper.test", *arguments)


def test_of_all_first_admin_links_only_one_ever_works(sandbox):
    printed = [made(sandbox, links.for_first_admin) for _ in range(2)] * 2

    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: use(sandbox, printed[n], f"admin-{n}@example.com"), range(4))
        assert sorted(answer.status_code for answer in answers) == [302, 400, 400, 400]

    [user] = access.api(sandbox).get("/api/v1/users").json()["items"]
    assert user["role"] == "admin"
    assert made(sandbox, links.for_first_admin) is None


def test_a_mistake_in_the_form_does_not_use_the_link_up(site):
    link = made(site, links.for_first_admin)

    assert "Give one email address" in use(site, link, "nobody").text
    assert "A password has" in use(site, link, "admin@example.com", "short").text
    assert use(site, link, "admin@example.com").status_code == 302


def test_a_locked_out_team_gets_back_in_once_and_it_is_audited(sandbox):
    email, browser = access.add_user(sandbox, "viewer"), access.client(sandbox)
    for _ in range(10):
        access.log_in(browser, email, "forgotten")
    link = made(sandbox, links.for_admin, "cli:root")

    use(sandbox, link, email, browser=browser)

    assert browser.get("/users").status_code == 200
    assert access.log_in(access.client(sandbox), email, "a new password").status_code == 302
    assert use(sandbox, link, "second@example.com").status_code == 400
    assert {("cli:root", "create-admin-link", "users"), (email, "use-admin-link", email)} < set(
        access.audited(sandbox)
    )


def test_an_admin_link_expires_after_an_hour(site):
    link = made(site, links.for_admin, "test")

    site.advance(3601)

    assert "has expired" in use(site, link, "admin@example.com").text


def test_a_password_link_serves_only_its_own_user_and_replaces_the_last(site):
    admin, viewer = access.add_user(site), access.add_user(site, "viewer")
    first, second = (made(site, links.for_password, viewer, admin) for _ in range(2))
    browser = access.client(site)

    assert use(site, first).status_code == 400
    use(site, second.replace("/welcome", "/setup"), admin, browser=browser)

    assert viewer in browser.get("/account").text
    assert browser.get("/users").status_code == 403
    assert access.log_in(access.client(site), admin).status_code == 302
