"""Says stored values in plain words."""

import re
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.money import format_money

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))
_WORD_BREAK = re.compile(r"[._/:\s-]+|(?<=[a-z])(?=[A-Z])")


class Verb(NamedTuple):
    label: str
    done: str
    meaning: str


ACTIONS = {
    "replay": Verb("Replay", "replayed", "Runs the steps that never succeeded or newly match."),
    "replay-again": Verb(
        "Repeat all steps",
        "repeated",
        "Also runs the steps that succeeded. Ledger entries and once-only effects do not repeat.",
    ),
    "dead-letter": Verb("Dead-letter", "dead-lettered", "Stops retries until someone replays."),
    "discard": Verb("Discard", "discarded", "Closes without acting. This can be undone."),
    "release": Verb("Release", "released", "Lets held events update records and run their steps."),
    "undo-discard": Verb("Undo discard", "restored", "Puts events back as they were."),
}
STATES = {
    "pending": "It is waiting for a worker.",
    "processing": "A worker is running it now.",
    "retrying": "A step failed, and will be tried again by itself.",
    "done": "Every step succeeded.",
    "recorded": "It is stored, and nothing acted on it: no step matches, or its source was not "
    "acting at the time.",
    "held": "It is authentic, but nothing acts on it until an admin releases it.",
    "dead": "It will not be tried again until someone replays it.",
    "discarded": "Someone closed it without acting on it.",
}


def happening(type: str, amount: int | None = None, currency: str | None = None) -> str:
    """Turn `invoice.paid` into "Invoice paid, €49.00"."""
    words = " ".join(_WORD_BREAK.split(re.sub(r"^v\d\.", "", type))).strip().capitalize()
    words = "Event of unknown type" if words in ("", "Unknown") else words
    return (
        f"{words}, {format_money(amount, currency)}" if amount is not None and currency else words
    )


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    size, unit = next((size, unit) for size, unit in _UNITS if seconds >= 2 * size)
    return f"{seconds / size:,.0f} {unit}"


def ago(seconds: float) -> str:
    past = clock.now() - seconds
    if abs(past) < 10:
        return "just now" if past >= 0 else "in a moment"
    return f"{duration(past)} ago" if past > 0 else f"in {duration(-past)}"


def number(count: int | None) -> str:
    return "unavailable" if count is None else f"{count:,}"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
