"""The manual's shell examples, typed into one running installation."""

import re
import time

import pytest

from hookkeeper import clock
from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.testing import stripe_event
from tests.docs.examples import examples, pages_with, type_in
from tests.support import access
from tests.support.installation import Installation, eventually

# These install something, need another service, or do not end.
CANNOT_RUN = re.compile(
    r"^(make|pip|python3?|\.venv/\S+|sudo|docker|systemctl|hookkeeper (serve|web|worker|demo)) ",
    re.M,
)
HANDLERS = """
from hookkeeper import PermanentError, handler

@handler("stripe", "invoice.paid")
def fulfil(event, ctx):
    ctx.once("send-receipt", event.event_id, lambda key: event.object["customer_email"])
    raise PermanentError("Not today.")
"""
FILES = {
    "password.txt": "correct horse battery\n",
    "push.json": '{"ref": "refs/heads/main"}',
    "ids.txt": "evt_1\r\nevt_2\r\n",
}


def runnable(page):
    return [block for block in examples(page, "sh") if not CANNOT_RUN.search(block)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """It has the sources, files and numbers that the examples name."""
    with StripeDouble() as stripe, Installation(tmp_path_factory.mktemp("manual")) as site:
        api = {"api_key": stripe.api_key, "api_base": stripe.url}
        history = {"start_at": clock.as_datetime(time.time() - 3 * 86400), "events": ["charge.*"]}
        sources = {
            "stripe": {"provider": "stripe", **api, "reconcile": history},
            "stripe_test": {"provider": "stripe", "environment": "test"},
            "github": {"provider": "github"},
        }
        site.configure(HANDLERS, sources=sources, public_url=site.url, workers=1)
        for name, content in FILES.items():
            (site.folder / name).write_text(content)
        site.start()
        invoice = {"id": "in_1", "customer": "cus_1", "customer_email": "customer-12@example.com"}
        for number in range(1, 44):
            site.send("stripe", stripe_event("invoice.paid", invoice, id=f"evt_{number}"))
        eventually(lambda: site.state("evt_43") == "dead")
        preview = {"action": "replay", "filter": {"state": "dead"}}
        with access.api(site, "operator") as operator:
            for _ in range(6):
                operator.post("/api/v1/bulk", json=preview).raise_for_status()
        yield site


@pytest.mark.parametrize(
    "page", [page for page in pages_with("sh") if runnable(page) and "tutorial" not in page]
)
def test_the_commands_of_a_page_succeed(site, page):
    script = "".join(runnable(page)).replace("/var/backups/", "")
    # With dead letters about, `reconcile` rightly exits with 1.
    script = re.sub(r"^(hookkeeper reconcile [^#\n]*)", r"\1 || [ $? = 1 ] ", script, flags=re.M)

    output = type_in(site, script)

    assert not re.search(r'Traceback|"error": ?\{', output), output


@pytest.mark.parametrize("page", pages_with("console"))
def test_a_transcript_has_the_lines_that_its_command_prints(site, page):
    for transcript in examples(page, "console"):
        command, *lines = transcript.removeprefix("$ ").splitlines()
        if lines[-1].endswith("[y/N]:"):
            command, lines = f"{command} --dry-run", lines[:-1]

        printed = type_in(site, command).split()

        assert [line for line in lines if line.split()[0] not in printed] == []
