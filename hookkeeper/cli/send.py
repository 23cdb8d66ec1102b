from typing import TYPE_CHECKING, BinaryIO

import click

from hookkeeper.cli._shared import config_option, config_path, source_named
from hookkeeper.errors import UserError

if TYPE_CHECKING:
    from hookkeeper.providers import Sample
    from hookkeeper.settings import Source

_LOCAL_SERVER = "http://127.0.0.1:8000"


@click.command("send")
@config_option
@click.argument("name", metavar="SOURCE")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--url", help=f"The server. Default: public_url, or {_LOCAL_SERVER}.")
@click.option("--id", "event_id", help="For a sample, or a sender that puts the id in a header.")
@click.option("--type", "event_type", help="For a file, if the sender puts the type in a header.")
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
    from hookkeeper.cli._sending import Sender, new_event_id
    from hookkeeper.settings import load

    settings = load(config_path())
    source = source_named(settings, name)
    if source.environment == "live" and not live:
        raise UserError(
            f"{name} is a live source, so its handlers and destinations would act on this event. "
            "Add --live to send it all the same."
        )
    if event_type and not file:
        raise UserError("--type goes with a FILE: a sample has its own type.")
    endpoint = _endpoint(url or source.public_url or settings.public_url or _LOCAL_SERVER, source)
    event_id = event_id or new_event_id()
    try:
        sender = Sender(settings, source, endpoint)
        sample = source.sender.sample(event_id, clock.now())
        if file:
            sample = _from_file(file.read(), event_type, sample)
        response = sender.post(sender.sign(sample, event_id))
    except ValueError as error:
        raise UserError(f"It cannot be signed for {name}. {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            f"Nothing answers at {endpoint} ({type(error).__name__}). "
            "Start `hookkeeper serve`, or give its address with --url."
        ) from None
    click.echo(f"{endpoint} answered {response.status_code} {response.reason_phrase}.")
    if not response.is_success:
        click.echo(f"`hookkeeper rejections list {name}` says why, if it reached this source.")
        raise SystemExit(1)


def _endpoint(url: str, source: "Source") -> str:
    url, path = url.strip() if "://" in url else f"http://{url.strip()}", f"/hooks/{source.name}"
    if url == source.public_url or url.rstrip("/").endswith(path):
        return url
    return url.rstrip("/") + path


def _from_file(saved: bytes, type: str | None, example: "Sample") -> "Sample":
    """What an editor added is dropped: no sender starts with a mark or ends a form with a line."""
    import webencodings

    from hookkeeper.providers import Sample
    from hookkeeper.providers.decoding import looks_like_json

    try:
        body = webencodings.decode(saved, "utf-8", "strict")[0].encode()
    except UnicodeDecodeError:
        raise UserError("The file is not UTF-8 text. Save it as UTF-8.") from None
    body = body if looks_like_json(body) else body.strip()
    if not body:
        raise UserError("The file is empty.")
    return Sample(type or example.type, body, example.headers)
