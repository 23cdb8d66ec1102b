"""Moves a source's rows to its new name, and remembers the name that its keys are made from."""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.store import processes, sql
from hookkeeper.store.database import Base, db, take_turns, transaction
from hookkeeper.store.states import FETCH_PREFIX
from hookkeeper.store.tables.effects import Rename
from hookkeeper.store.tables.steps import Step


def original_names() -> dict[str, str]:
    return dict(sql.run("SELECT source, original FROM renames"))


def follow(previous_names: Mapping[str, str | None]) -> None:
    """Take each configured source's `renamed_from`. Refuse what would lose or mix up keys."""
    for new, old in previous_names.items():
        if old and _is_due(old, new):
            with transaction():
                take_turns("rename")
                if _is_due(old, new):
                    _check(old, new, unconfigured=_with_events() - previous_names.keys())
                    _move(old, new)
    refuse_reused(previous_names.keys())


def refuse_reused(names: Collection[str]) -> None:
    originals = original_names()
    for new, original in originals.items():
        if original in names and originals.get(original, original) == original != new:
            raise UserError(
                f"sources.{original}: that source is now {new}, whose keys are still made from "
                f'this name. Choose another or, to change back, set renamed_from = "{new}".'
            )


def _with_events() -> set[str]:
    return {source for (source,) in sql.run("SELECT DISTINCT source FROM event_counts")}


def _is_due(old: str, new: str) -> bool:
    return new not in original_names() or old in _with_events()


def _check(old: str, new: str, unconfigured: set[str]) -> None:
    key = f"sources.{new}.renamed_from"
    if unconfigured and old not in {*unconfigured, *original_names()}:
        choices = " or ".join(sorted(unconfigured))
        raise UserError(f"{key}: no events are stored for {old}. Did you mean {choices}?")
    if processes.alive(clock.now()):  # They would take what has moved for new.
        raise UserError(
            f"{key}: stop every Hookkeeper process first. "
            f"One that was killed counts as running for {processes.SILENT_SECONDS} seconds."
        )


def _move(old: str, new: str) -> None:
    original = original_names().get(old, old)
    try:
        db.session.execute(delete(Rename).where(Rename.source.in_([old, new])))
        db.session.add(Rename(source=new, original=original))
        fetches = update(Step).filter_by(name=FETCH_PREFIX + old)
        db.session.execute(fetches.values(name=FETCH_PREFIX + new))
        for table in Base.metadata.sorted_tables:
            if "source" in table.c:
                db.session.execute(update(table).where(table.c.source == old).values(source=new))
    except IntegrityError:
        raise UserError(
            f"sources.{new}.renamed_from: both {old} and {new} have stored events, "
            "so they cannot be joined. Choose a name that has not been used."
        ) from None
