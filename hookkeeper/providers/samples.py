"""Made-up events in each built-in sender's shape, for trying a source out."""

import tomllib
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from hookkeeper.providers.contract import Environment, Sample
from hookkeeper.providers.times import write_time


def sample_of(title: str, event_id: str, now: float, environment: Environment) -> Sample | None:
    entry = _samples().get(title)
    if entry is None:
        return None
    live = environment == "live"
    body = Template(entry["body"].strip()).substitute(
        id=event_id,
        seconds=int(now),
        milliseconds=int(now * 1000),
        time=write_time(int(now), "rfc3339"),
        live=str(live).lower(),
        mode="production" if live else "test",
    )
    return Sample(entry["type"], body.encode(), entry.get("headers", {}))


@cache
def _samples() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("samples.toml").read_text("utf-8"))
