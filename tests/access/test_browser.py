"""Chromium, the real server and a real identity provider."""

import json
import os
import sys

import psutil
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import access
from tests.support.servers import chromium_path


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path()).new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


def look(page):
    violations = Axe().run(page).response["violations"]
    assert [v["id"] for v in violations if v["impact"] in ("serious", "critical")] == []


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_a_team_is_set_up_from_the_link_on_the_terminal(install, closing, identity_provider, page):
    site = install(dashboard={"oidc": identity_provider.settings})
    screen, terminal = (closing(open(end, "r+b", buffering=0)) for end in os.openpty())  # noqa: SIM115, PTH123
    command = [sys.executable, "-m", "hookkeeper", "web", "--bind", f"127.0.0.1:{site.port}"]
    with terminal, (site.folder / "output.log").open("wb") as log:
        site.processes.append(psutil.Popen(command, cwd=site.folder, stdout=terminal, stderr=log))
    link = next(line.split()[-1].decode() for line in screen if b"/setup#" in line)
    sent, problems = [], []
    page.on("request", lambda r: sent.append(f"{r.url} {r.headers.get('referer')}"))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.message))

    page.goto(link)
    look(page)
    page.fill("[name=email]", "admin@example.com")
    page.fill("[name=password]", access.PASSWORD)
    press(page, "Create the admin")

    page.goto(f"{site.url}/tokens")
    page.fill("[name=name]", "<b>monitor</b>")
    press(page, "Create token")
    look(page)
    token = page.inner_text("#secret")
    bearer = {"Authorization": f"Bearer {token}"}
    assert site.http.get("/api/v1/stats", headers=bearer).status_code == 200
    press(page, "Revoke <b>monitor</b>")
    assert site.http.get("/api/v1/stats", headers=bearer).status_code == 401

    page.goto(f"{site.url}/users")
    page.fill("[name=email]", "support@example.com")
    press(page, "Add user")
    look(page)
    invitation = page.inner_text("#secret")
    page.get_by_role("combobox", name="Role of support@example.com").select_option("operator")
    press(page, "Save the role of support@example.com")
    press(page, "Sign out")

    page.goto(invitation)
    page.fill("[name=password]", "the first password")
    press(page, "Set the password")
    page.goto(f"{site.url}/account")
    expect(page.locator(".facts").first).to_contain_text("Operator")
    for name, value in {"current": "first", "password": "second", "repeated": "second"}.items():
        page.fill(f"[name={name}]", f"the {value} password")
    press(page, "Change password")
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    look(page)
    press(page, "Sign out")

    page.goto(f"{site.url}/users")
    look(page)
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.fill("[name=subject]", "u9")
    page.fill("[name=claims]", json.dumps({"email": "sso@example.com", "groups": ["platform"]}))
    press(page, "Sign in")
    press(page, "Remove support@example.com")
    expect(page.get_by_text("support@example.com is removed")).to_be_visible()
    look(page)

    assert problems == []
    for secret in (link.partition("#")[2], invitation.partition("#")[2], token):
        assert secret not in " ".join(sent) + site.output
