"""What the tests of running Hookkeeper share."""

from sqlalchemy import text

from hookkeeper.store.database import db, transaction
from hookkeeper.testing import stripe_event


def paid(number, **fields):
    invoice = {"id": f"in_{number}", "amount_paid": 100, "currency": "eur", "status": "paid"}
    return stripe_event("invoice.paid", invoice | fields, id=f"evt_{number}")


def execute(site, statement, **parameters):
    """Commit a statement in a Sandbox's or an Installation's database, and return its rows."""
    with site.app.app_context(), transaction():
        result = db.session.execute(text(statement), parameters)
        return [tuple(row) for row in result] if result.returns_rows else []


def count(site, table):
    return execute(site, f"SELECT count(*) FROM {table}")[0][0]
