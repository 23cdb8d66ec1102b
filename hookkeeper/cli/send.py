from typing import BinaryIO

import click

from hookkeeper.cli._shared import config_option, loaded_settings, source_named
from hookkeeper.errors import UserError

_LOCAL_SERVER = "http://127.0.0.1:8000"


@click.command("send")
@config_option
@click.argument("name", metavar="SOURCE")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--url", metavar="URL", help=f"The server. Default: public_url, or {_LOCAL_SERVER}.")
@click.option("--id", "event_id", help="The id of the sample, or of a FILE whose id is a header.")
@click.option("--type", "event_type", help="The type of a FILE, if the sender puts it in a header.")
@click.option("--live", is_flag=True, help="Send to a live source, whose handlers will act on it.")
def command(
    name: str,
    file: BinaryIO | None,
    url: str | None,
    event_id: str | None,
    event_type: str | None,
    live: bool,
) -> None:
    """Sign a sample event, or the body in FILE, and send it to the running server."""
    import httpx

    from hookkeeper import clock
    from hookkeeper.checking.sending import (
        Sender,
        endpoint_at,
        fault_in_json,
        from_file,
        new_event_id,
    )

    settings = loaded_settings()
    source = source_named(settings, name)
    if source.environment == "live" and not live:
        raise UserError(
            f"{name} is a live source, so its handlers and destinations would act on this event. "
            "Add --live to send it all the same."
        )
    if event_type and not file:
        raise UserError("--type goes with a FILE: a sample has its own type.")
    server = url or source.public_url or settings.public_url or _LOCAL_SERVER
    endpoint = endpoint_at(server, source)
    event_id = event_id or new_event_id()
    try:
        sender = Sender(settings, source, endpoint)
        sample = source.sender.sample(event_id, clock.now())
        if file:
            sample = from_file(file.read(), event_type, sample)
        response = sender.post(sender.sign(sample, event_id))
    except ValueError as error:
        raise UserError(f"It cannot be signed for {name}. {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            f"Nothing answers at {endpoint} ({type(error).__name__}). "
            "Start `hookkeeper serve`, or give its address with --url."
        ) from None
    if not file:
        click.echo(f"Sent a sample {sample.type}, made with the id {event_id}.")
    elif fault := fault_in_json(sample.body):
        click.echo(f"The file is not valid JSON, so expect a dead letter. {fault}", err=True)
    click.echo(f"{endpoint} answered {response.status_code} {response.reason_phrase}.")
    if not response.is_success:
        click.echo(f"`hookkeeper rejections list {name}` says why, if it reached this source.")
        raise SystemExit(1)
