"""The chore that looks for conditions, and fires and clears their alerts."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sqlalchemy.exc import OperationalError

from hookkeeper import logs
from hookkeeper.alerts import deliveries, outbox, reconciliation, work
from hookkeeper.alerts.condition import Condition
from hookkeeper.settings import Settings
from hookkeeper.store import alerts
from hookkeeper.store.database import take_turns, transaction
from hookkeeper.store.tables.alerts import Alert

CHECKS: tuple[Callable[[Settings, float], Iterable[Condition]], ...] = (
    work.backlog,
    work.process_down,
    work.failure_groups,
    work.failure_rate,
    work.open_circuits,
    work.disk_full,
    work.undelivered,
    deliveries.rejections,
    deliveries.held,
    deliveries.clock_drift,
    deliveries.silence,
    reconciliation.conditions,
)


class _Findings(NamedTuple):
    conditions: dict[tuple[str, str], Condition]
    complete: bool


def check(settings: Settings, now: float) -> None:
    found, complete = _look(settings, now)
    if not (found or alerts.uncleared()):
        return
    with transaction():
        take_turns("alerts")
        known = {(alert.kind, alert.subject): alert for alert in alerts.uncleared()}
        for key, condition in found.items():
            _note(known.pop(key, None), condition, settings, now)
        for alert in known.values() if complete else ():
            if alert.fired_at is None:
                alerts.remove(Alert, alert.id)
            elif now - alert.seen_at >= settings.alerts.steady_seconds:
                alert.cleared_at = now
                outbox.post_alert(settings, alert)


def _look(settings: Settings, now: float) -> _Findings:
    """A check that breaks must neither silence the others nor clear its own alerts."""
    conditions: list[Condition] = []
    complete = True
    for look in CHECKS:
        try:
            conditions += look(settings, now)
        except OperationalError:
            raise
        except Exception as error:
            logs.log.error("alert check failed", check=look.__name__, **logs.blame(error))
            complete = False
    wanted = (c for c in conditions if c.kind not in settings.alerts.off)
    return _Findings({(c.kind, c.subject): c for c in wanted}, complete)


def _note(alert: Alert | None, condition: Condition, settings: Settings, now: float) -> None:
    alert = alert or Alert(kind=condition.kind, subject=condition.subject, noticed_at=now)
    alert.title = " ".join(condition.title.split())  # It becomes an email's subject.
    alert.detail, alert.path, alert.seen_at = condition.detail, condition.path, now
    if alert.fired_at is None:  # Those who were told that it fired are told that it cleared.
        alert.owner = condition.owner or settings.alerts.owner
    alerts.add(alert)
    if alert.fired_at is None and now - alert.noticed_at >= condition.after:
        alert.fired_at = now
        outbox.post_alert(settings, alert)
