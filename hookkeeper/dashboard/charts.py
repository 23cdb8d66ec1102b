"""Turns tallies into bars."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hookkeeper.dashboard.zones import iso, local


class Bar(NamedTuple):
    height: float
    """From 0 to 100."""
    label: str
    url: str


class Chart(NamedTuple):
    title: str
    tone: str
    summary: str
    top: str
    starts: range
    bars: list[Bar]


def chart(
    title: str,
    tone: str,
    summary: str,
    values: Sequence[float],
    starts: range,
    say: Callable[[float], str],
    link: Callable[[dict[str, Any]], str],
) -> Chart:
    """`link` gets a bar's period, as `from` and `to`."""
    top = _round_above(max(values))
    bars = [
        Bar(
            value and max(100 * value / top, 2),
            f"{local(start):%a %H:%M} to {local(start + starts.step):%H:%M}: {say(value)}",
            link({"from": iso(start), "to": iso(start + starts.step)}) if value else "",
        )
        for start, value in zip(starts, values, strict=True)
    ]
    return Chart(title, tone, summary, say(top) if any(values) else "", starts, bars)


def outline(values: Sequence[int], height: int = 24) -> str:
    """Return an SVG path of bars 4 apart. A period with none has no bar."""
    top = max(values)
    tall = ((n, max(height * value / top, 3)) for n, value in enumerate(values) if value)
    return "".join(f"M{4 * n} {height}v-{size:.1f}h3V{height}z" for n, size in tall)


def _round_above(value: float) -> float:
    unit: float = 10 ** math.floor(math.log10(value or 1))
    return next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10, 20) if step * unit >= value)
