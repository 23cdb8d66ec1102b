"""What needs a person now."""

from collections.abc import Iterator
from typing import NamedTuple

from flask import url_for

from hookkeeper.alerts import work
from hookkeeper.dashboard.wording import plural
from hookkeeper.operations import triage
from hookkeeper.settings import Settings
from hookkeeper.store import alerts, browsing, diffs, groups
from hookkeeper.store.groups import Choice
from hookkeeper.store.states import DEAD, HELD, RETRYING

_SHOWN = 6
_TIES_COUNTED = 1000
# These are looked at afresh, since the scheduler that raises alerts may be what is down.
_SEEN_HERE = ("failure-group", "held", "backlog", "process-down", "reconciliation-open")


class Concern(NamedTuple):
    kind: str
    tone: str
    title: str
    detail: str
    url: str
    owner: str | None = None


def concerns(settings: Settings, now: float) -> Iterator[Concern]:
    for found in (*work.process_down(settings, now), *work.backlog(settings, now)):
        url = url_for("steps.index")
        yield Concern("Stalled", "bad", found.title, found.detail, url, settings.alerts.owner)
    firing = [
        Concern("Alert", "warn", alert.title, alert.detail, alert.path, alert.owner)
        for alert in alerts.firing()
        if alert.kind not in _SEEN_HERE
    ]
    yield from _first_of(firing, "more alert", url_for("alerts.index"))
    yield from _failures()
    differing, holding = list(_differences(settings)), list(_held(settings))
    yield from _first_of(differing, "more source", url_for("reconciliation.review"))
    yield from _first_of(holding, "more source", url_for("events.index", state=HELD))
    if ties := browsing.count_ties(_TIES_COUNTED):
        yield Concern(
            "Tied",
            "warn",
            f"{'At least ' * (ties == _TIES_COUNTED)}{plural(ties, 'record')} may be out of date",
            "Two states have the same time, and nothing says which is the newer.",
            url_for("records.index", tied="yes"),
            settings.alerts.owner,
        )


def _failures() -> Iterator[Concern]:
    opened = [group for group in triage.groups() if group.cause.state == "open"]
    for group in opened[:_SHOWN]:
        cause = group.cause
        counts = (f"{group.states[s]:,} {s}" for s in (DEAD, RETRYING) if group.states[s])
        yield Concern(
            "Failing",
            "bad" if group.states[DEAD] else "warn",
            cause.message or cause.error_class,
            " · ".join(filter(None, [", ".join(counts), cause.step, cause.error_class])),
            url_for("dead_letters.show", cause_id=cause.id),
            group.owner,
        )
    if rest := opened[_SHOWN:]:
        title = plural(len(rest), "more open failure group")
        detail = plural(sum(group.count for group in rest), "event")
        yield Concern("Failing", "bad", title, detail, url_for("dead_letters.index"), "Various")


def _differences(settings: Settings) -> Iterator[Concern]:
    for name, (count, _) in sorted(diffs.open_by_source(list(settings.sources)).items()):
        title = f"{plural(count, 'open difference')} from {name}"
        detail = "Reconciliation found that the provider's data and ours disagree."
        url = url_for("reconciliation.review", source=name)
        yield Concern("Differs", "warn", title, detail, url, settings.sources[name].owner)


def _held(settings: Settings) -> Iterator[Concern]:
    for name, count in groups.counts(Choice(state=[HELD]), "source").most_common():
        if source := settings.sources.get(name):
            title = f"{plural(count, 'held event')} from {name}"
            detail = "Nothing acts on a held event until an admin releases it."
            url = url_for("events.index", source=name, state=HELD)
            yield Concern("Held", "held", title, detail, url, source.owner)


def _first_of(alike: list[Concern], what: str, url: str) -> Iterator[Concern]:
    """With many sources, one kind must not push the others off the screen."""
    yield from alike[:_SHOWN]
    if rest := alike[_SHOWN:]:
        yield rest[0]._replace(title=plural(len(rest), what), detail="", url=url, owner="Various")
