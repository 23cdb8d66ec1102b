import click

from hookkeeper.cli._shared import config_option, loaded_settings
from hookkeeper.errors import UserError


@click.command("test-alert")
@config_option
def command() -> None:
    """Send a test alert to every channel. Exit 1 if one does not take it."""
    import uuid

    from hookkeeper import logs
    from hookkeeper.alerts import channels, outbox

    logs.configure()
    config = loaded_settings()
    if not (urls := config.alerts.urls()):
        raise UserError('Alerts go nowhere yet. Under [alerts], add notify = ["APPRISE_URL"].')
    channels.check_urls(config.alerts)
    body = outbox.body_of(config, "Nothing is wrong.", config.alerts.owner, "/alerts")
    message = channels.Message("This is a test alert", body, "failure", uuid.uuid4().hex)
    outcomes = {url: channels.send(url, message) for url in dict.fromkeys(urls.values())}
    for name, url in urls.items():
        outcome = "sent" if outcomes[url] else "NOT SENT. Check its host and its credentials."
        click.echo(f"{name} ({url.partition(':')[0]}): {outcome}")
    click.get_current_context().exit(0 if all(outcomes.values()) else 1)
