"""The usual handler, for each of many more sources."""

from benchmarks.events import EVENT_TYPE
from benchmarks.handlers import fulfil
from hookkeeper import handler

SOURCES = ["stripe", *(f"stripe-{number}" for number in range(2, 201))]

for source in SOURCES[1:]:
    handler(source, EVENT_TYPE)(fulfil)
