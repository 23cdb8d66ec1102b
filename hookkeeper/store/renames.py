"""Moves a source's rows to its new name, and remembers the name that its keys are made from."""

from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from hookkeeper.errors import UserError
from hookkeeper.store import sql
from hookkeeper.store.database import Base, db, take_turns, transaction
from hookkeeper.store.states import FETCH_PREFIX
from hookkeeper.store.tables.effects import Rename
from hookkeeper.store.tables.steps import Step


def original_names() -> dict[str, str]:
    return dict(sql.run("SELECT source, original FROM renames"))


def rename(old: str, new: str) -> None:
    """Does nothing once done."""
    try:
        with transaction():
            take_turns("rename")
            has_rows = sql.run("SELECT 1 FROM event_counts WHERE source = :old LIMIT 1", old=old)
            originals = original_names()
            if new in originals and not has_rows:
                return
            original = originals.get(old, old)
            db.session.execute(delete(Rename).where(Rename.source.in_([old, new])))
            db.session.add(Rename(source=new, original=original))
            fetches = update(Step).filter_by(name=FETCH_PREFIX + old)
            db.session.execute(fetches.values(name=FETCH_PREFIX + new))
            for table in Base.metadata.sorted_tables:
                if "source" in table.c:
                    db.session.execute(
                        update(table).where(table.c.source == old).values(source=new)
                    )
    except IntegrityError:
        raise UserError(
            f"sources.{new}.renamed_from: both {old} and {new} have stored events, "
            "so they cannot be joined. Choose a name that has not been used."
        ) from None
