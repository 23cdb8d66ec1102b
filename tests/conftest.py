import socket
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from hookkeeper.demo.servers import Redis
from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.testing import Sandbox
from tests.support.installation import Installation
from tests.support.servers import Postgres

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    with Postgres(fsync="off") as server:  # No test cuts the power, and each makes a database.
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A test that uses this runs on both databases."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").create_database()
    return f"sqlite:///{tmp_path}/hookkeeper.db"


@pytest.fixture
def closing():
    """Enters a context manager until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def deaf_port():
    """A port of the test's own that refuses connections."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


@pytest.fixture
def make_sandbox(closing, database_url):
    return lambda **config: closing(Sandbox(database_url=database_url, **config))


@pytest.fixture
def sandbox(make_sandbox):
    return make_sandbox()


@pytest.fixture
def stripe_double():
    with StripeDouble() as double:
        yield double


@pytest.fixture
def install(closing, tmp_path):
    """Makes an installation for real processes. Keywords are those of `Installation`."""
    return lambda **options: closing(Installation(tmp_path, **options))


@pytest.fixture(params=["sqlite-local", "postgres-rq"])
def setup(request, closing):
    """The configuration of each of the two set-ups, for `install(**setup)`."""
    if request.param == "sqlite-local":
        return {}
    database_url = request.getfixturevalue("postgres").create_database()
    return {"database_url": database_url, "redis_url": closing(Redis()).url}
