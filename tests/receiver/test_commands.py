"""`send`, `check` and `rejections`, as an engineer runs them."""

import codecs
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from click.testing import CliRunner

from hookkeeper import clock
from hookkeeper.checking import configuration, connections, rehearsal
from hookkeeper.cli import main
from hookkeeper.demo.servers import Redis
from hookkeeper.testing import SECRET
from tests.receiver.conftest import SOURCES
from tests.receiver.support import deliver, new_id, rejection, signed, stored

PUBLIC_KEY = "03a107bff3ce10be1d70dd18e74bc09967e4d6309ba50d5f1ddc8664125531b8"


def send(site, *arguments):
    config = ["--config", str(site.settings.path)]
    return CliRunner().invoke(main, [*config, "send", "--url", site.url, *map(str, arguments)])


def test_send_refuses_a_live_source_unless_told(site):
    refused = send(site, "stripe", "--id", event_id := new_id())

    assert (refused.exit_code, site.state(event_id)) == (2, None)
    assert "--live" in refused.output
    assert send(site, "stripe", "--live", "--id", event_id).exit_code == 0
    assert stored(site, event_id)[0] == "done"


def test_send_signs_a_sample_for_every_sender(site):
    for name in SOURCES:
        assert "answered 20" in send(site, name, "--live").output


def test_send_takes_a_file_as_a_windows_editor_saves_it(site, tmp_path):
    form, file = f"MessageSid={(sid := new_id())}&MessageStatus=sent".encode(), tmp_path / "body"

    file.write_bytes(codecs.BOM_UTF8 + form + b"\r\n")
    assert send(site, "twilio", file, "--live").exit_code == 0
    assert stored(site, f"{sid}:sent")[2] == form
    file.write_text(f'{{"id": "{sid}é"}}', "utf-16")
    assert send(site, "stripe", file, "--live").exit_code == 0
    assert stored(site, f"{sid}é")
    for broken in ('{"id": "evt_1",}', '{"id": "evt_1", "amount": NaN}'):
        file.write_text(broken)
        assert "not valid JSON" in send(site, "stripe", file, "--live").output
    file.write_text('{"id": "é"}', "cp1252")
    assert "not UTF-8" in send(site, "stripe", file, "--live").output


def test_send_says_what_went_wrong(install, site, tmp_path):
    down = install(
        sources={"chat": {"provider": "discord", "secrets": [PUBLIC_KEY]}, "s": SOURCES["zoom"]}
    )
    (file := tmp_path / "large.json").write_text("{}".ljust(2000))

    assert "A public key cannot sign" in send(down, "chat", "--live").output
    assert "Nothing answers" in send(down, "s", "--live").output
    refused = send(site, "small", file, "--live")
    assert (refused.exit_code, "413" in refused.output) == (1, True)


def test_rejections_are_listed_and_verified_again_from_the_command_line(site):
    deliver(site, signed(site, "twitch", now=clock.now() - 5000))

    assert rejection(site, "twitch", "freshness") in site.run("rejections", "list", "twitch").stdout
    assert "freshness 1" in site.run("rejections", "verify", "twitch", "--admit").stdout


@pytest.fixture
def endpoint():
    """A destination that notes each request's method, and whose clock can be set."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.methods.append(self.command)
            self.send_response_only(405)
            self.send_header("date", formatdate(clock.now() + server.skew, usegmt=True))
            self.end_headers()

        do_POST = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.methods, server.skew = [], 0
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def destination(port):
    return {"url": f"http://127.0.0.1:{port}/", "secret": SECRET, "sources": ["stripe"]}


def test_check_passes_a_sound_installation_and_touches_nothing_real(
    install, postgres, closing, stripe_double, endpoint
):
    handlers = (
        "from hookkeeper import handler\nhandler('stripe', '*')(lambda e, c: open('ran', 'w'))"
    )
    api = {"api_key": stripe_double.api_key, "api_base": stripe_double.url}
    sources = SOURCES | {
        "stripe": {"provider": "stripe", **api},
        "discord": {"provider": "discord", "secrets": [PUBLIC_KEY]},
        "paypal": {"provider": "paypal", "secrets": ["96605875FF6516633"]},
        "token": {"provider": "gitlab", "secrets": ["a-plain-secret-token"]},
        "svix": {"provider": "svix", "secrets": [f"whpk_{'B' * 43}="], "endpoint_id": "ep_1"},
        "zoom": SOURCES["zoom"] | {"event_id": "payload.object.uuid"},
        "meta": SOURCES["meta"] | {"verify_token": "let-me-in"},
        "hmac": SOURCES["hmac"] | {"event_id": "header:x-id", "event_type": "meta.kind"},
    }
    site = install(
        handlers=handlers,
        sources=sources,
        destinations={"shop": destination(endpoint.server_port)},
        database_url=postgres.create_database(),
        redis_url=closing(Redis()).url,
    )

    result = site.run("check")
    assert result.returncode == 0, result.stdout + result.stderr
    passed = {line[6:].partition(":")[0] for line in result.stdout.splitlines() if line[:2] == "ok"}
    assert passed >= {
        *("configuration", "secrets of stripe", "database", "Redis", "clock", "handlers"),
        *("API key of stripe", "destination shop", "interrupted worker", "logs"),
        *(f"good delivery to {name}" for name in sources),
        *(f"one byte changed for {name}" for name in sources),
        *(f"twice at once to {name}" for name in sources),
    }
    assert endpoint.methods == ["HEAD"]
    assert not (site.folder / "ran").exists()
    assert site.query("SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []


def test_check_fails_each_part_that_is_broken(install, stripe_double, endpoint, deaf_port):
    api = {"api_key": "sk_live_wrong", "api_base": stripe_double.url}
    endpoint.skew = 600
    site = install(
        handlers="import missing_library",
        alerts={"notify": ["nonsense://hush"]},
        sources={"stripe": {"provider": "stripe", "secrets": ["sk_live_not_a_secret"], **api}},
        destinations={"late": destination(endpoint.server_port), "down": destination(deaf_port)},
        database_url=f"postgresql://user:hush@127.0.0.1:{deaf_port}/hooks",
        redis_url=f"redis://:hush@127.0.0.1:{deaf_port}",
    )

    findings = [*configuration.run(site.settings), *connections.run(site.settings)]
    failed = {f.subject: f.detail for f in findings if f.verdict == "FAIL"}
    assert failed.keys() == {
        *("secrets of stripe", "database", "handlers", "alerts", "Redis"),
        *("API key of stripe", "destination down", "clock"),
    }
    assert "behind that of destination late" in failed["clock"]
    assert "missing_library" in failed["handlers"]
    assert "hush" not in str(failed)
    assert "sk_live" not in str(failed)


def test_check_finds_a_payload_in_the_logs_and_an_effect_that_is_lost(install, monkeypatch):
    faulty = rehearsal._HANDLERS.replace(
        'ctx.ledger.post(event.event_id, 1, "USD")', "print(event.body, flush=True)"
    )
    monkeypatch.setattr(rehearsal, "_HANDLERS", faulty)

    failed = {f.subject: f.detail for f in rehearsal.run(install().settings) if f.verdict == "FAIL"}
    assert failed == {
        "interrupted worker": "Its event did not have exactly one effect.",
        "logs": "They hold a payload.",
    }


def test_check_exits_with_1_and_names_the_key_when_the_configuration_is_wrong(tmp_path):
    (file := tmp_path / "hookkeeper.toml").write_text(
        '[sources.a]\nprovider = "hmac"\nsecrets = ["x"]'
    )

    result = CliRunner().invoke(main, ["check", "--config", str(file)])
    assert result.exit_code == 1
    assert "sources.a.signature_header: this key is required" in result.output
