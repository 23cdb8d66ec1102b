"""Messages are written in the transaction of their cause, and sent until they arrive."""

import uuid
from collections.abc import Iterable
from functools import partial
from typing import Any

from flask import current_app, has_app_context
from sqlalchemy import Row

from hookkeeper import clock, logs
from hookkeeper.alerts import channels
from hookkeeper.alerts.channels import Message
from hookkeeper.alerts.condition import spell
from hookkeeper.settings import Settings
from hookkeeper.store import alerts
from hookkeeper.store.database import current_transaction, transaction
from hookkeeper.store.tables.alerts import Alert, Notification

_LEASE_SECONDS = 120
_FIRST_RETRY, _LONGEST_RETRY = 5, 600
_GIVE_UP_SECONDS = 3 * 86400
_PAGERS = ("pagerduty:", "opsgenie:")


def post_alert(settings: Settings, alert: Alert) -> None:
    """Say that it has fired or, if it has, that it has cleared."""
    if alert.cleared_at is None:
        tone, title, detail = "failure", alert.title, alert.detail
        note = partial(logs.log.warning, "alert fired")
    else:
        tone, title = "success", f"Cleared: {alert.title}"
        detail = f"It lasted {spell(alert.seen_at - alert.noticed_at)}."
        note = partial(logs.log.info, "alert cleared")
    body = body_of(settings, detail, alert.owner, alert.path)
    message = Message(title, body, tone, f"{alert.kind}-{alert.id}-{alert.noticed_at:.0f}")
    _post(settings, message, settings.alerts.urls_of(alert.owner))
    current_transaction().after_commit.append(partial(note, kind=alert.kind, title=alert.title))


def post_summary(settings: Settings, title: str, body: str, path: str) -> None:
    """By default it goes where alerts go, except that it wakes nobody."""
    urls = settings.alerts.summary_notify
    if urls is None:
        urls = [url for url in settings.alerts.notify if not url.lower().startswith(_PAGERS)]
    message = Message(title, f"{body}\n{link(settings, path)}", "info", uuid.uuid4().hex)
    _post(settings, message, urls)


def body_of(settings: Settings, detail: str, owner: str, path: str) -> str:
    return f"{detail}\nOwner: {owner}\n{link(settings, path)}"


def link(settings: Settings, path: str) -> str:
    """With no URL configured, use the address that is being served, or else the default one."""
    listening = current_app.config.get("LISTENING_URL") if has_app_context() else None
    return (settings.dashboard_base_url or listening or "http://127.0.0.1:8000") + path


def send_due(settings: Settings, now: float) -> None:
    urls, failing = settings.alerts.urls(), set()
    for notification in alerts.due_notifications(now, limit=50):
        if notification.channel in failing:
            continue  # Waiting for its timeouts would hold up the other channels.
        with transaction():
            if not alerts.claim(notification.id, now, clock.now() + _LEASE_SECONDS):
                continue
        if not _attempt(notification, urls.get(notification.channel), now):
            failing.add(notification.channel)


def _attempt(notification: Row[Any], url: str | None, now: float) -> bool:
    message = Message(*(getattr(notification, field) for field in Message._fields))
    sent = url is not None and channels.send(url, message)
    again = not sent and url is not None and now - notification.created_at < _GIVE_UP_SECONDS
    if not sent:
        logs.log.error("alert was not sent", channel=notification.channel, will_retry=again)
    with transaction():
        if again:
            wait = min(_FIRST_RETRY * 2**notification.attempts, _LONGEST_RETRY)
            alerts.retry_at(notification.id, clock.now() + wait)
        else:
            alerts.remove(Notification, notification.id)
    return sent


def _post(settings: Settings, message: Message, urls: Iterable[str]) -> None:
    now = clock.now()
    for channel in settings.alerts.channels(urls):
        fields = message._asdict() | {"created_at": now, "due_at": now, "attempts": 0}
        alerts.add(Notification(channel=channel, **fields))
