import json
import subprocess
import sys

from hookkeeper.testing import stripe_event
from tests.ops.support import execute
from tests.support import access
from tests.support.installation import eventually

SECRET = "whsec_MARKER_signing_secret"
LEAKY = """
import logging, os, threading, warnings
import sqlalchemy, structlog
from hookkeeper import PermanentError, handler

logger = logging.getLogger("shop")
shop = sqlalchemy.create_engine("sqlite://")

@handler("stripe", "invoice.paid")
def leak(event, ctx):
    private = event.object["description"]
    logger.info("fulfilling", extra={"order": 7})
    logger.info("the secret is %s", os.environ["SIGNING_SECRET"])
    logger.info("mismatched %d", private)
    try:
        int(private)
    except ValueError as error:
        logger.exception("with a traceback")
        logger.error("as an argument: %s", error)
        logger.error(f"formatted: {error}")
        logger.error(error)
        structlog.get_logger("shop").exception("through structlog")
    thread = threading.Thread(target=int, args=[private])
    thread.start()
    thread.join()
    with shop.connect() as connection:
        connection.execute(sqlalchemy.text("SELECT nothing FROM nowhere WHERE :a"), {"a": private})
"""


def python(code):
    code = f"import logging, os\nfrom hookkeeper import logs\n{code}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_no_planted_marker_reaches_the_log(install, setup, monkeypatch):
    monkeypatch.setenv("SIGNING_SECRET", SECRET)
    site = install(
        handlers=LEAKY,
        sources={"stripe": {"provider": "stripe", "secrets": ["env:SIGNING_SECRET"]}},
        retry_delays=[],
        workers=1,
        log_level="debug",
        **setup,
    )
    site.start()
    invoice = {"id": "in_1", "description": "MARKER-payload"}
    sent = site.send("stripe", stripe_event("invoice.paid", invoice, id="evt_1"))
    eventually(lambda: site.state("evt_1") == "dead")
    site.send("stripe", b'{"broken": MARKER-json')
    forged = {"Stripe-Signature": "t=1,v1=MARKER-signature"}
    site.http.post("/hooks/stripe?token=MARKER-query", content=b"MARKER-body", headers=forged)
    site.http.get("/api/v1/stats", headers={"Authorization": "Bearer MARKER-token"})
    site.http.post("/login", data={"email": "MARKER@example.com", "password": "MARKER-password"})
    # A database that refuses a row quotes it, and a page that breaks knows its path.
    token = access.token(site, "admin")
    execute(site, "ALTER TABLE payloads RENAME TO elsewhere")
    execute(site, "ALTER TABLE tokens RENAME TO no_tokens")
    assert site.send("stripe", stripe_event("invoice.paid", invoice)).status_code == 503
    broken = site.http.get("/api/v1/stats?q=MARKER", headers={"Authorization": f"Bearer {token}"})
    assert broken.is_server_error
    assert site.stop() == [0]

    signature = sent.request.headers["stripe-signature"].rpartition("=")[2]
    assert [
        secret for secret in ("MARKER", signature, token, "/setup") if secret in site.output
    ] == []
    banner = ("Dashboard:", "Endpoint:", "Create the first admin")
    lines = [json.loads(line) for line in site.output.splitlines() if not line.startswith(banner)]
    about = {line["message"]: line for line in lines if line.get("event_id") == "evt_1"}
    assert about.keys() >= {"received", "fulfilling", "through structlog", "finished"}
    assert about["fulfilling"]["order"] == 7
    assert about["attempt failed"]["error"] == "OperationalError"
    assert "shop.py:" in about["attempt failed"]["place"]
    assert {"uncaught error", "deliveries were not stored"} <= {line["message"] for line in lines}


def test_lines_from_several_processes_stay_whole_on_a_pipe():
    output = python("""
logs.configure()
children = [os.fork(), os.fork()]
for _ in range(20):
    logs.lines("received", ({"event_id": "e" * 50, "n": n} for n in range(500)))
    logging.getLogger("shop").info("é" * 10_000)
""")

    lines = [json.loads(line) for line in output.splitlines()]
    assert len(lines) == 4 * 20 * 501
    assert sum(line.get("truncated", False) for line in lines) == 4 * 20


def test_text_from_outside_cannot_forge_a_readable_line():
    output = python(r"""
logs.configure(format="text")
logs.lines("received", [{"source": "stripe", "event_id": "a\n\x1b[2Jb state=done"}])
logging.getLogger("shop").warning("one\ntwo \ud800", extra={"odd": {(1, 2): 3}})
""")

    first, second = output.splitlines()
    assert first[9:] == r"info    received source=stripe event_id='a\n\x1b[2Jb state=done'"
    assert second[9:].startswith(r"warning 'one\ntwo")


def test_libraries_and_crashes_give_only_the_class_and_the_place():
    output = python("""
import asyncio, flask
logs.configure()
async def fail():
    raise ValueError("MARKER")
async def main():
    asyncio.ensure_future(fail())
    await asyncio.sleep(0.01)
asyncio.run(main())
app = flask.Flask("site")
app.get("/link/<token>")(lambda token: int(token))
app.test_client().get("/link/MARKER")
logging.getLogger("rq.worker").error("job failed\\n%s", "MARKER", extra={"arguments": "MARKER"})
raise KeyError("MARKER")
""")

    assert "MARKER" not in output
    errors = [json.loads(line).get("error") for line in output.splitlines()]
    assert errors == ["ValueError", "ValueError", None, "KeyError"]


def test_a_log_that_cannot_be_written_fails_nothing():
    output = python("""
logs.configure()
real = os.dup(2)
os.close(2)
logs.lines("received", [{"event_id": "evt_1"}])
os.write(real, b"carried on")
""")

    assert output == "carried on"
