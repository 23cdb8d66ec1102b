"""Holds the real server to its own OpenAPI document."""

import subprocess
import sys

from hookkeeper.testing import Sandbox, stripe_event
from tests.support import access
from tests.support.installation import eventually

HANDLERS = """
from hookkeeper import PermanentError, handler

@handler("stripe", "invoice.paid", name="fulfil")
def fulfil(event, ctx):
    ctx.ledger.post(event.object["id"], 4900, "eur")
    if event.event_id != "evt_0":
        raise PermanentError("No plan.")
"""
# A schema cannot say which times, cursors or emails are valid, so a 400 to its input is no fault.
# It learns ids from replies, and would revoke its own token.
OPTIONS = """--checks all --exclude-checks positive_data_acceptance
    --exclude-operation-id revoke_token
    --phases coverage,fuzzing --max-examples 3 --seed 1 --generation-database none
    --suppress-health-check all --warnings off --no-shrink --no-color"""
SCHEMATHESIS = [sys.executable, "-m", "schemathesis.cli", "run", *OPTIONS.split()]


def test_every_endpoint_is_in_the_document_under_its_own_name(closing):
    site = closing(Sandbox())
    paths = access.api(site, "viewer").get("/api/v1/openapi.json").json()["paths"]

    names = [operation["operationId"] for path in paths.values() for operation in path.values()]
    served = [rule for rule in site.app.url_map.iter_rules() if rule.rule.startswith("/api/")]
    assert len(set(names)) == len(served) > 0


def test_the_server_keeps_to_its_document(install, postgres):
    site = install(handlers=HANDLERS, database_url=postgres.create_database())
    site.start()
    for n in range(3):
        site.send("stripe", stripe_event("invoice.paid", {"id": f"in_{n}"}, id=f"evt_{n}"))
    eventually(lambda: site.state("evt_2") == "dead")
    header = f"Authorization: Bearer {access.token(site)}"

    command = [*SCHEMATHESIS, "--header", header, f"{site.url}/api/v1/openapi.json"]
    result = subprocess.run(command, cwd=site.folder, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    assert ("token:admin", "create-token") in {entry[:2] for entry in access.audited(site)}
