import json

import pytest

from tests.support.destination import Application


class Channel(Application):
    """What Apprise's json:// service posts to."""

    @property
    def apprise_url(self):
        return f"json://127.0.0.1:{self.server_port}/hook-token"

    @property
    def messages(self):
        return [json.loads(received.body) for received in self.received]

    @property
    def titles(self):
        return [message["title"].removeprefix("[Hookkeeper] ") for message in self.messages]


@pytest.fixture
def make_channel(closing, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda: closing(Channel())


@pytest.fixture
def channel(make_channel):
    return make_channel()
