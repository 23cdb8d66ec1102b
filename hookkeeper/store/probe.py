"""Finds out whether a delivery could be stored, by committing to the tables that one uses."""

from hookkeeper.store import sql
from hookkeeper.store.database import transaction


def write_and_undo() -> None:
    """No event has the id 0, and no other transaction ever sees these rows."""
    with transaction():
        sql.run("UPDATE events SET size = size WHERE id = 0")
        sql.run("INSERT INTO payloads (event_pk, headers, body) VALUES (0, '', :body)", body=b"")
        sql.run("INSERT INTO inbox (event_pk) VALUES (0)")
        sql.run("DELETE FROM inbox WHERE event_pk = 0")
        sql.run("DELETE FROM payloads WHERE event_pk = 0")
