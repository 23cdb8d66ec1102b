"""The commands and gunicorn, as an owner runs them."""

import re

from tests.support import access
from tests.support.installation import Installation


def test_a_session_and_a_token_work_on_another_machine_and_after_a_restart(
    install, closing, postgres, tmp_path_factory
):
    database_url = postgres.create_database()
    first = install(database_url=database_url)
    second = closing(Installation(tmp_path_factory.mktemp("second"), database_url=database_url))
    typed = f"\ufeff{access.PASSWORD}\r\n"
    first.run("users", "add", "a@example.com", "--role", "admin", "--password-stdin", input=typed)
    token = first.run("tokens", "create", "ci", "--role", "viewer").stdout
    first.start("web")
    browser = closing(access.client(first))
    assert access.log_in(browser, "a@example.com").status_code == 302
    form = {"csrf_token": access.csrf_token(browser.get("/tokens")), "name": "b", "role": "admin"}
    first.kill()

    second.start("web")

    assert browser.post(f"{second.url}/tokens", data=form).status_code == 200
    assert re.fullmatch(r"hk_\w+\n", token)
    stats = second.http.get("/api/v1/stats", headers={"Authorization": f"Bearer {token.strip()}"})
    assert stats.json()["events"]["dead"] == 0
    assert "first admin" not in first.output
