import pytest

from hookkeeper.testing import Sandbox
from tests.desk.shop import Shop


@pytest.fixture
def shop(sandbox):
    """On both databases."""
    return Shop(sandbox)


@pytest.fixture
def small_shop(closing):
    """On SQLite alone, for what has no SQL of its own."""
    return Shop(closing(Sandbox()))
