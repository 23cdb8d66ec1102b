"""Moves an installation from SQLite to PostgreSQL."""

from hookkeeper.errors import UserError
from hookkeeper.operations.backups import refuse_to_overwrite, refuse_while_running
from hookkeeper.store import audit, copying, schema, soundness
from hookkeeper.store.copying import Driver, Progress
from hookkeeper.store.database import on_sqlite, transaction


def move_to_postgres(url: str, actor: str, progress: Progress) -> dict[str, int]:
    """Return what was moved. The file keeps its data, but can no longer be started or added to."""
    if not on_sqlite():
        raise UserError("database_url is PostgreSQL already. To copy it, back up and restore.")
    refuse_while_running()
    with transaction():  # Holding the write lock, so that nothing is stored behind the copy.
        source, contents = Driver.current(), soundness.contents()
        schema.mark_as_moved()
        with copying.opened(url):
            schema.migrate()
            with transaction():
                refuse_to_overwrite()
                soundness.clear_housekeeping()
                copying.copy_rows(source, progress)
                audit.record(actor, "move-to-postgres", "database")
    return contents
