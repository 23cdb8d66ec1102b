"""The table of results, in Markdown so that it can be pasted into the docs."""

from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.measures import Figure

Runs = dict[str, list[float]]  # By contender.


def show(title: str, contenders: list[str], results: dict[Figure, Runs], solo: set[Figure]) -> None:
    """Print a row for each figure. Those in `solo` have no peer to be compared with."""
    table = Table(title, *contenders, "Ratio", "Target", box=box.MARKDOWN)
    for figure, runs in results.items():
        ratio = _ratio(figure, runs)
        if figure in solo:
            verdict = _verdict(figure, median(runs["hookkeeper"]), unit="")
        else:
            verdict = "" if ratio is None else _verdict(figure, ratio, unit="x")
        cells = [spread(runs[name]) if name in runs else "" for name in contenders]
        table.add_row(figure.label, *cells, "" if ratio is None else f"{number(ratio)}x", verdict)
    Console(width=200).print(table)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    extremes = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + extremes


def _ratio(figure: Figure, runs: Runs) -> float | None:
    peers = [median(values) for name, values in runs.items() if name != "hookkeeper"]
    if not peers or "hookkeeper" not in runs:
        return None
    return median(runs["hookkeeper"]) / (min(peers) if figure.lower_is_better else max(peers))


def _verdict(figure: Figure, value: float, unit: str) -> str:
    if figure.at_least is not None:
        bound, is_met = f"at least {number(figure.at_least)}", value >= figure.at_least
    elif figure.at_most is not None:
        bound, is_met = f"at most {number(figure.at_most)}", value <= figure.at_most
    else:
        return ""
    return f"{bound}{unit}: {'met' if is_met else 'MISSED'}"
