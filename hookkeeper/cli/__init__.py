"""The `hookkeeper` command. Each of its commands is a module, listed below.

They import the product inside their functions, so that `--help` is quick.
"""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from hookkeeper.cli._shared import config_option
from hookkeeper.errors import UserError

_MODULES = {
    "Set up": ["demo", "init", "check", "send", "test_alert", "users", "tokens"],
    "Run": ["serve", "web", "worker", "scheduler", "migrate"],
    "Put things right": ["replay", "steps", "rejections", "reconcile", "import_"],
    "Look after the data": ["backup", "restore", "move_to_postgres", "prune", "erase"],
}
SECTIONS: dict[str, list[click.Command]] = {
    title: [import_module(f"{__name__}.{name}").command for name in names]
    for title, names in _MODULES.items()
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:16}", c.get_short_help_str(200)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        atexit.register(gc.freeze)  # The last collection would be a third of a short command.
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(
    cls=_Commands,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@config_option
@click.version_option(package_name="hookkeeper")
def main() -> None:
    """Receive webhooks, act on each once, and reconcile them with the provider."""
