from pathlib import Path

import click

from hookkeeper.cli._shared import config_option, config_path
from hookkeeper.errors import UserError

_NEXT = """Wrote {config} and {handlers}. To try them, in their folder:

  export STRIPE_WEBHOOK_SECRET=whsec_only_for_trying
  hookkeeper serve         # prints a link that creates your login
  hookkeeper send stripe   # in a second terminal, after the same export

For real events, export the secret that this prints instead:

  stripe listen --forward-to localhost:8000/hooks/stripe"""


@click.command("init")
@config_option
def command() -> None:
    """Write a starter configuration and a first handler."""
    from importlib.resources import files

    config = Path(config_path() or "hookkeeper.toml")
    handlers = config.with_name("webhook_handlers.py")
    starters = {config: "hookkeeper.toml.txt", handlers: "webhook_handlers.py.txt"}
    if existing := next(filter(Path.exists, starters), None):
        raise UserError(f"{existing} already exists. Nothing was written.")
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        for path, starter in starters.items():
            path.write_bytes(files("hookkeeper").joinpath("starter", starter).read_bytes())
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
    click.echo(_NEXT.format(config=config, handlers=handlers))
