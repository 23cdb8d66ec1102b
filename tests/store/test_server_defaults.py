"""A PostgreSQL server's own defaults must not weaken what Hookkeeper relies on."""

import psycopg
import pytest

from hookkeeper.store import sql
from hookkeeper.store.database import transaction
from hookkeeper.testing import Sandbox


@pytest.mark.parametrize(
    ("setting", "default", "needed"),
    [
        ("synchronous_commit", "off", "on"),
        ("synchronous_commit", "remote_apply", "remote_apply"),
        ("transaction_isolation", "repeatable read", "read committed"),
    ],
)
def test_a_transaction_has_what_it_needs(postgres, setting, default, needed):
    url = postgres.create_database()
    name = setting.replace("transaction_", "default_transaction_")
    with psycopg.connect(url) as owner:
        owner.execute(f"ALTER DATABASE {owner.info.dbname} SET {name} = '{default}'")

    with Sandbox(database_url=url) as sandbox, sandbox.app.app_context(), transaction():
        assert sql.run(f"SHOW {setting}") == [(needed,)]
