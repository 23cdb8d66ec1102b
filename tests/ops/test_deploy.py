"""The files in deploy/, and the docs that go with them."""

import re
import signal
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hookkeeper import settings
from hookkeeper.demo.servers import Server
from hookkeeper.settings.alerts import KINDS
from hookkeeper.testing import SECRET, sign
from tests.ops.support import count, on_sqlite_only
from tests.support import access
from tests.support.events import paid
from tests.support.installation import eventually
from tests.support.servers import nginx_path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


class Proxy(Server):
    """deploy/nginx.conf, changed only in its ports and paths."""

    upstream_port = None

    def prepare(self):
        self.folder.chmod(0o755)  # Started by root, nginx's workers are another user.
        write_certificate(self.folder)
        site = (DEPLOY / "nginx.conf").read_text()
        for theirs, ours in {
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "127.0.0.1:8000": f"127.0.0.1:{self.upstream_port}",
            "/etc/letsencrypt/live/hooks.example.com": str(self.folder),
            "/var/log/nginx": str(self.folder),
        }.items():
            assert theirs in site
            site = site.replace(theirs, ours)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (self.folder / "nginx.conf").write_text(
            f"daemon off; pid pid; events {{}} http {{ access_log off; {temporary}\n{site} }}"
        )

    def command(self):
        return [nginx_path(), "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "fullchain.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (folder / "privkey.pem").write_bytes(private)


def test_the_proxy_passes_deliveries_unchanged_over_tls_and_logs_no_secret(install, closing):
    proxy = Proxy()
    url = f"https://localhost:{proxy.port}"
    site = install(
        public_url=url,
        sources={"stripe": {"provider": "stripe"}, "twilio": {"provider": "twilio"}},
        receiver={"trusted_proxies": ["127.0.0.1"]},
    )
    server, proxy.upstream_port = site.start("web"), site.port
    closing(proxy)
    trust = ssl.create_default_context(cafile=proxy.folder / "fullchain.pem")
    client = closing(httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=30))

    def deliver(source, payload, query="", **options):
        target = f"{url}/hooks/{source}{query}"
        request = sign(site.settings.sources[source], payload, url=target, **options)
        return client.post(request.url, content=request.body, headers=request.headers).status_code

    assert deliver("stripe", paid(1, padding="x" * 5_000_000)) == 200
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    signed_url = "?key=MARKER%7E&a=b%20c"
    assert deliver("twilio", b"MessageSid=SM1&SmsStatus=sent", signed_url, headers=form) == 200

    server.send_signal(signal.SIGHUP)
    statuses = []
    eventually(
        lambda: (
            statuses.append(deliver("stripe", paid(f"r{len(statuses)}")))
            or '"reloaded"' in site.output
        )
    )
    assert set(statuses) == {200}
    assert count(site, "events") == 2 + len(statuses)

    form = {"email": access.add_user(site), "password": access.PASSWORD}
    form["csrf_token"] = access.csrf_token(client.get("/login"))
    signed_in = client.post("/login", data=form, headers={"Origin": url, "Referer": f"{url}/login"})
    assert signed_in.is_redirect
    assert "Secure" in signed_in.headers["set-cookie"]
    assert "max-age" in signed_in.headers["strict-transport-security"]
    pasted = " ".join(f"ch_{number:036}" for number in range(500))
    assert client.get("/events", params={"q": pasted}).status_code == 200

    client.get("/records/stripe/customer/MARKER")
    site.stop()
    assert deliver("stripe", paid(2), "?key=MARKER") == 502
    proxy.stop()
    logged = "".join(file.read_text() for file in proxy.folder.glob("*.log"))
    assert "POST /hooks/twilio 200" in logged
    assert "MARKER" not in logged


def test_the_compose_file_gives_its_configuration_all_that_it_needs(monkeypatch):
    given = re.findall(r"^    ([A-Z_]+): (\S+)", (DEPLOY / "docker/compose.yaml").read_text(), re.M)
    for name, value in given:
        monkeypatch.setenv(name, re.sub(r"\$\{.*?\}", SECRET, value))

    loaded = settings.load(DEPLOY / "docker/config/hookkeeper.toml")

    assert loaded.database_url.endswith("@postgres/hookkeeper")
    assert loaded.redis_url


@on_sqlite_only
def test_the_prometheus_rules_use_metrics_that_exist(sandbox):
    rules = (DEPLOY / "prometheus/rules.yml").read_text()
    exposed = access.api(sandbox).get("/metrics").text

    used = set(re.findall(r"hookkeeper_\w+", rules))

    assert used
    assert used <= set(re.findall(r"^# TYPE (\w+)", exposed, re.M))


def test_the_runbook_has_an_entry_for_every_alert():
    entries = set(re.findall(r"^## (.+)", (ROOT / "docs/runbook.md").read_text(), re.M))
    linked = re.findall(r"runbook\.md#([\w-]+)", (DEPLOY / "prometheus/rules.yml").read_text())

    assert entries >= {*KINDS, *linked}


def test_the_prometheus_rules_cover_every_alert():
    rules = (DEPLOY / "prometheus/rules.yml").read_text()
    [passed_on] = re.findall(r'kind=~"(.+)"', rules)

    assert [k for k in KINDS if not (re.fullmatch(passed_on, k) or f".md#{k}\n" in rules)] == []
