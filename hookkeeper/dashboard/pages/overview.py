"""The first page: what needs a person, then how traffic has been."""

from collections.abc import Callable, Sequence
from urllib.parse import urlencode

from flask import Blueprint, render_template, request

from hookkeeper import clock
from hookkeeper.dashboard import attention, forms, wording
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.charts import Chart, chart
from hookkeeper.settings import current_settings
from hookkeeper.store import counters, trends
from hookkeeper.store.counters import HOUR, MINUTE
from hookkeeper.store.trends import Period

blueprint = Blueprint("overview", __name__)

_PERIODS = {"hour": Period(MINUTE, 60), "day": trends.DAY, "week": trends.WEEK}


@blueprint.get("/")
@requires("viewer")
def index() -> str:
    settings, now = current_settings(), clock.now()
    period = request.args.get("period", "")
    if period not in _PERIODS:
        period = "day" if (trends.first_hour("received") or now) < now - 2 * HOUR else "hour"
    starts, source = _PERIODS[period].starts(now), request.args.get("source", "")
    listed = settings.sources
    if len(listed) > forms.SOURCES_IN_FULL and not request.args.get("compare"):
        listed = {source: listed[source]} if source in listed else {}
    only = next(iter(listed)) if len(listed) == 1 else ""
    return render_template(
        "overview.html",
        concerns=list(attention.concerns(settings, now)),
        counts=counters.by_state(),
        period=period,
        charts=_charts(starts, source),
        listed=listed,
        totals=trends.by_source(trends.TRAFFIC, starts, only) if listed else {},
    )


def _charts(starts: range, source: str) -> list[Chart]:
    bars = trends.series(trends.TRAFFIC, starts, source)

    def series(*metrics: str) -> list[int]:
        return [sum(counts) for counts in zip(*(bars[metric] for metric in metrics), strict=True)]

    def opening(path: str, **query: str) -> Callable[[dict[str, str]], str]:
        query |= {"source": source} if source else {}
        return lambda period: f"{request.script_root}{path}?{urlencode(query | period)}"

    def counted(title: str, tone: str, values: Sequence[int], path: str, **query: str) -> Chart:
        link = opening(path, **query)
        return chart(title, tone, f"{sum(values):,}", values, starts, "{:,.0f}".format, link)

    delays, finished = series("delay_ms"), series("finished")
    mean = (
        f"{wording.duration(sum(delays) / sum(finished) / 1000)} on average"
        if any(finished)
        else ""
    )
    means = [ms / count / 1000 if count else 0 for ms, count in zip(delays, finished, strict=True)]
    return [
        counted("Received", "info", series("received", "backfilled"), "/events"),
        counted("Failed attempts", "bad", series("failed"), "/events", by="failure"),
        counted("Rejected", "warn", series("rejected"), "/rejections"),
        chart(
            "Processing delay", "good", mean, means, starts, wording.duration, opening("/events")
        ),
    ]
