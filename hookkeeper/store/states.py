"""The words stored in state columns. They are plain strings, which every driver binds quickly."""

from typing import Final

PENDING: Final = "pending"
PROCESSING: Final = "processing"
RETRYING: Final = "retrying"
DONE: Final = "done"
RECORDED: Final = "recorded"
HELD: Final = "held"
DEAD: Final = "dead"
DISCARDED: Final = "discarded"

EVENT_STATES: Final = (PENDING, PROCESSING, RETRYING, DONE, RECORDED, HELD, DEAD, DISCARDED)
UNFINISHED: Final = (PENDING, PROCESSING, RETRYING)
FINISHED: Final = (DONE, RECORDED, DISCARDED)
"""Held and dead events are neither: they wait for a person."""

# The two causes of dead letters that are not a step's failure.
UNUSABLE: Final = "unusable"
MANUAL: Final = "manual"

FETCH_PREFIX: Final = "fetch:"
"""Starts the name of the step that asks the provider for a record. It is not an action."""
