import pytest

from hookkeeper.operations import passwords
from hookkeeper.testing import Sandbox
from tests.support.identity_provider import IdentityProvider


@pytest.fixture(autouse=True)
def _quick_hashes(monkeypatch):
    """In this process only. The real commands and servers hash at full cost."""
    monkeypatch.setattr(passwords, "METHOD", "scrypt:256:8:1")


@pytest.fixture
def make_site(closing):
    """A sandbox on SQLite alone, for what does not depend on the database."""
    return lambda **config: closing(Sandbox(**config))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(scope="session")
def identity_provider():
    with IdentityProvider() as provider:
        yield provider
