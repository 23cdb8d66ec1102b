import pytest

from tests.providers.support import SENDERS, secret_for
from tests.receiver.support import PUBLIC_URL
from tests.support.installation import Installation

HANDLERS = """
from hookkeeper import PermanentError, handler

@handler("stripe", "invoice.*")
def book(event, ctx):
    if event.object.get("refuse"):
        raise PermanentError(event.object["refuse"])
    ctx.ledger.post(event.event_id, 1, "USD")
"""
SOURCES = {
    name: {"provider": name, "secrets": [secret_for(name)], **options}
    for name, options in SENDERS.items()
    if ":" not in name
}


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def site(request, tmp_path_factory):
    """A running server with a source for every sender, behind a proxy that it knows of."""
    config = {"public_url": PUBLIC_URL, "workers": 2}
    if request.param == "postgres":
        config["database_url"] = request.getfixturevalue("postgres").create_database()
    sources = SOURCES | {
        "meta": SOURCES["meta"] | {"verify_token": "let-me-in"},
        "small": {"provider": "stripe", "max_body_bytes": 1000},
        "rotating": {"provider": "stripe", "secrets": ["", " whsec_new\r\n", "whsec_old"]},
        "composite": SOURCES["sendgrid"] | {"event_id": ["sg_message_id", "event"]},
        "underscore": {"provider": "hmac", "signature_header": "api_token"},
    }
    folder = tmp_path_factory.mktemp("site")
    with Installation(folder, HANDLERS, sources=sources, **config) as installation:
        installation.start()
        yield installation
