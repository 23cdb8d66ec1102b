"""Sends through Apprise, which is imported only then: its plugins take about 30 MB."""

from typing import Any, NamedTuple

from hookkeeper.errors import UserError
from hookkeeper.settings.alerts import Alerts


class Message(NamedTuple):
    title: str
    body: str
    tone: str
    """failure, success or info."""
    thread: str
    """The same when an alert fires and when it clears."""


def check_urls(alerts: Alerts) -> None:
    for name, url in alerts.urls().items():
        if _service(url) is None:
            raise UserError(
                f"{name}: Apprise does not understand this URL. It should look like "
                "mailtos://USER:PASSWORD@HOST, slack://A/B/C or pagerduty://KEY@API_KEY."
            )


def send(url: str, message: Message) -> bool:
    from apprise import Apprise, NotifyFormat, NotifyType

    if (service := _service(url)) is None:
        return False
    if url.lower().startswith("pagerduty:"):
        # One incident per alert, which the message that it has cleared resolves.
        service.action, service.dedup = "map", f"hookkeeper-{message.thread}"
    title, tone = f"[Hookkeeper] {message.title}", NotifyType(message.tone)
    return bool(Apprise(service).notify(message.body, title, tone, NotifyFormat.TEXT))


def _service(url: str) -> Any:
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="Hookkeeper", app_desc="Hookkeeper", async_mode=False)
    return Apprise.instantiate(url, asset=asset)
