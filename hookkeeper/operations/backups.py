"""Backup, verify and restore. A backup is one SQLite file, whichever database it came from."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pysqlite3
from flask import current_app
from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.operations.pacing import Pace
from hookkeeper.store import audit, copying, lanes, processes, schema, soundness
from hookkeeper.store.copying import Progress
from hookkeeper.store.database import on_sqlite, transaction

_REST_FACTOR = 3
_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Contents:
    counts: dict[str, int]
    last_receipt: float | None
    checksummed: bool


def back_up(target: Path, actor: str, progress: Progress) -> None:
    """The file appears only once it is complete and on disk, and only its owner can read it."""
    if schema.version() is None:
        raise UserError("database_url: that database is empty, so there is nothing to back up.")
    if not (schema.is_current() or on_sqlite()):
        raise UserError("Back up with the release that wrote this database, or migrate it first.")
    with _scratch(target.parent) as file:
        gently = _gently(file, progress)
        with copying.snapshot() as source:
            if source.sqlite:
                copying.copy_pages(source, file, gently)
            else:
                with copying.opened(_url(file)):
                    schema.migrate()
                    copying.Driver.current().value("PRAGMA journal_mode = OFF")
                    with transaction():
                        copying.copy_rows(source, gently)
        with closing(pysqlite3.connect(file)) as copy:
            copy.execute("PRAGMA journal_mode = DELETE")  # Readable from a read-only folder.
        file.chmod(0o600)
        checksum = _checksum_file(file)
        checksum.write_text(f"{_sha256(_chunks(file, gently))}  {target.name}\n")
        _flush(file, checksum)
        if target.exists():
            raise UserError(f"{target} already exists, and a backup is never overwritten.")
        checksum.rename(_checksum_file(target))
        file.rename(target)
        _flush(target.parent)
    with suppress(DatabaseError), transaction():  # A full or read-only database needs it most.
        audit.record(actor, "backup", target.name)


def verify(backup: Path, progress: Progress) -> Contents:
    with _restored_aside(backup, progress) as contents:
        return contents


def restore(backup: Path, actor: str, progress: Progress) -> Contents:
    """Fill the current database, which must be empty, with every step paused. All or nothing."""
    refuse_to_overwrite()
    target = current_app.app_context()
    with _restored_aside(backup, progress) as contents, copying.snapshot() as source:
        with target, transaction():
            refuse_to_overwrite()
            soundness.clear_housekeeping()
            copying.copy_rows(source, progress)
            lanes.set_paused(lanes.EVERY, True)
            audit.record(actor, "restore", backup.name)
        return contents


def refuse_to_overwrite() -> None:
    if used := soundness.tables_with_data():
        raise UserError(
            f"The target database already holds data ({', '.join(used[:4])}), and is never "
            "overwritten. Use a new, empty database."
        )
    refuse_while_running()


def refuse_while_running() -> None:
    if processes.alive(clock.now()):
        raise UserError(
            "Hookkeeper is running on this database. Stop it first. "
            f"If it was killed, try again in {processes.SILENT_SECONDS} seconds."
        )


def _gently(file: Path, progress: Progress) -> Progress:
    """Make each report of progress a chance to flush the file and rest."""
    pace = Pace(_REST_FACTOR, partial(_flush, file))

    def between_steps(stage: str, share: float) -> None:
        progress(stage, share)
        pace.rest()

    return between_steps


@contextmanager
def _restored_aside(backup: Path, progress: Progress) -> Iterator[Contents]:
    """Make a checked scratch copy, migrated to this release, the current database."""
    if not backup.is_file():
        raise UserError(f"There is no file {backup}.")
    if backup.with_name(f"{backup.name}-wal").exists():
        raise UserError(f"{backup} is a database in use, not a backup. Use `hookkeeper backup`.")
    beside = backup.parent if os.access(backup.parent, os.W_OK) else None  # /tmp is often small.
    with _scratch(beside) as file:
        with file.open("wb") as copy:
            copy.writelines(_chunks(backup, _gently(file, progress)))
        checksum = _checksum_file(backup)
        written = checksum.read_text(errors="replace").lower() if checksum.exists() else None
        if written is not None and _sha256(_chunks(file, progress)) not in written:
            raise UserError(f"{backup} is damaged: it does not match {checksum.name}.")
        with copying.opened(_url(file)):
            _check(backup, progress)
            yield Contents(soundness.contents(), soundness.last_receipt(), checksum.exists())


def _check(backup: Path, progress: Progress) -> None:
    try:
        if schema.version() is None:
            raise UserError(f"{backup} is not a backup of Hookkeeper.")
        schema.migrate()
        faults = list(soundness.faults(progress))
    except (DatabaseError, pysqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        raise UserError(f"{backup} is damaged, compressed or not a backup: {cause}.") from None
    if faults:
        raise UserError(f"{backup} cannot be trusted: {'; '.join(faults)}.")


@contextmanager
def _scratch(folder: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".hookkeeper-scratch-", dir=folder) as scratch:
        yield Path(scratch, "copy.db")


def _url(file: Path) -> str:
    return URL.create("sqlite", database=str(file.absolute())).render_as_string()


def _checksum_file(backup: Path) -> Path:
    return backup.with_name(f"{backup.name}.sha256")


def _chunks(file: Path, progress: Progress) -> Iterator[bytes]:
    size = file.stat().st_size
    with file.open("rb") as content:
        while chunk := content.read(_CHUNK_BYTES):
            progress("Reading the copy", content.tell() / size)
            yield chunk


def _sha256(chunks: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
