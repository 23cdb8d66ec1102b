"""What operators decide about differences and days. Each decision is audited."""

from collections.abc import Callable
from datetime import date

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.reconcile import days, requests, resolving
from hookkeeper.settings import Source
from hookkeeper.store import audit, diffs, runs
from hookkeeper.store.database import take_turns, transaction
from hookkeeper.store.diffs import RECORDS
from hookkeeper.store.tables.reconciliation import Diff, SignOff
from hookkeeper.text import clean

TEXT_LENGTH = 2000


def assign(diff: Diff, actor: str, assignee: str) -> None:
    """An empty name leaves it to nobody."""
    assignee = _text(assignee, 255)
    with transaction():
        diff.assignee = assignee or None
        _record(diff, actor, "assign", assignee or "nobody")


def add_note(diff: Diff, actor: str, note: str) -> None:
    if not (note := _text(note)):
        raise UserError("Write a note.")
    with transaction():
        _record(diff, actor, "note", note)


def accept(diff: Diff, actor: str, reason: str) -> None:
    """It no longer counts as open, unless its values change."""
    if not (reason := _text(reason)):
        raise UserError("Give a reason.")
    shown = diff.sides
    with transaction():
        take_turns(f"diffs:{diff.source}")
        if diff.closed_at is not None or diff.accepted_at is not None or diff.sides != shown:
            raise UserError("This difference is no longer open as you saw it.")
        diff.accepted_at = clock.now()
        if diff.against == RECORDS and diff.repaired:  # Nothing is left to watch.
            diffs.close_and_uncover(diff.source, [diff.id], diff.accepted_at)
        _record(diff, actor, "accept", reason)


VERBS: dict[str, Callable[[Diff, str, str], None]] = {
    "assign": assign,
    "note": add_note,
    "accept": accept,
    "recheck": lambda diff, actor, _text: resolving.recheck(diff, actor),
}


def sign_off(source: Source, day: date, actor: str, note: str) -> None:
    """Signing does not change the day's state. One that is not settled takes a note."""
    note, reviewed = _text(note), days.of(source, min(day, days.today()))
    if day != reviewed.date or reviewed.run is None:
        raise UserError("There is no run on that day to sign off.")
    if requests.is_running(reviewed.run):
        raise UserError("Wait for the run to end.")
    state = reviewed.state
    if state not in (days.CLEAN, days.REPAIRED) and not note:
        raise UserError(f"The day is {state}. To sign it off as it is, say why in a note.")
    with transaction():
        take_turns(f"reconcile:{source.name}")
        signed = SignOff(source=source.name, day=str(day), at=clock.now(), actor=clean(actor))
        signed.state, signed.note = state, note
        runs.sign_off(signed)
        audit.record(
            actor, "sign-off", f"{source.name} {day}", f"Signed as {state}. {note}".strip()
        )


def _record(diff: Diff, actor: str, action: str, text: str) -> None:
    diffs.remark(diff.id, clock.now(), clean(actor), action, text)
    audit.record(actor, f"{action}-diff", f"diff {diff.id}", f"{diff.subject_id}: {text}")


def _text(typed: str, limit: int = TEXT_LENGTH) -> str:
    if len(typed := typed.strip()) > limit:
        raise UserError(f"Keep it to {limit:,} characters.")
    return clean(typed, limit)
