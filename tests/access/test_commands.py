import pytest
from click.testing import CliRunner

from hookkeeper import logs
from hookkeeper.cli import main
from tests.support import access


@pytest.fixture
def run(site, monkeypatch):
    """Runs a command on the sandbox's database."""
    site.settings.path.write_text('public_url = "https://hooks.example.com/"')
    monkeypatch.setattr(logs, "configure", lambda *_: None)
    return lambda line, **options: CliRunner().invoke(
        main, [*line.split(), "--config", str(site.settings.path)], **options
    )


def test_users_are_added_changed_listed_and_removed(site, run):
    added = run("users add A@example.com --role viewer")
    assert "https://hooks.example.com/welcome#" in added.stdout
    run("users set-role a@example.com --role operator")
    run("users set-password a@example.com --password-stdin", input=" spaces are kept \n")

    assert run("users list").stdout.splitlines()[1].split() == [
        "a@example.com",
        "operator",
        "never",
    ]
    assert access.log_in(access.client(site), "a@example.com", " spaces are kept ").is_redirect
    assert run("users remove a@example.com").exit_code == 0
    assert "a@example.com" not in run("users list").stdout


def test_the_admin_link_is_alone_on_standard_output_and_audited(site, run):
    [link] = run("users admin-link --url http://10.0.0.5:8001/").stdout.splitlines()

    assert link.startswith("http://10.0.0.5:8001/setup#")
    [(actor, action, _)] = access.audited(site)
    assert (actor[:3], action) == ("cli", "create-admin-link")


def test_a_token_is_revoked_by_name_unless_two_share_it(run):
    secrets = [run("tokens create ci --role viewer --expires-in-days 30").stdout for _ in range(2)]

    assert "Give one's number: 2, 1." in run("tokens revoke ci").stderr
    run("tokens revoke 1")
    assert [line.split()[3] for line in run("tokens list").stdout.splitlines()[1:]] == [
        "active",
        "revoked",
    ]
    assert run("tokens revoke ci").stdout == "Revoked ci.\n"
    assert secrets[0].strip() not in run("tokens list").stdout


@pytest.mark.parametrize(
    ("line", "typed", "message"),
    [
        ("users add a@example.com --role admin --password-stdin", b"", "A password has 8"),
        ("users add a@example.com --role admin --password-stdin", b"caf\xe9 au lait", "not UTF-8"),
        ("users add a@example.com --role admin --password-stdin", b"two long\nlines", "one line"),
        ("users add a\udce9@example.com --role admin", b"", "Give one email"),
        ("users add a@example.com --role owner", b"", "'owner' is not one of"),
        ("users remove b@example.com", b"", "There is no user b@example.com."),
        ("tokens create ci --role admin --expires-in-days 0", b"", "1 to 3,650 days"),
        ("tokens revoke ci", b"", "No active token"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(site, run, line, typed, message):
    result = run(line, input=typed)

    assert result.exit_code == 2
    assert message in result.stderr
    assert access.audited(site) == []
