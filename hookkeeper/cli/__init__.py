"""The `hookkeeper` command. Each module here whose name has no leading underscore is a command.

They import the product inside their functions, so that `--help` is quick.
"""

import pkgutil
from importlib import import_module
from typing import Any

import click

from hookkeeper.cli._shared import config_option
from hookkeeper.errors import UserError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(n.rstrip("_").replace("_", "-") for n in names if not n.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(__path__):
            if module.name.rstrip("_").replace("_", "-") == cmd_name and module.name[0] != "_":
                command: click.Command = import_module(f"{__name__}.{module.name}").command
                return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@config_option
@click.version_option(package_name="hookkeeper")
def main() -> None:
    """Receive webhooks, act on each once, and reconcile them with the provider."""
