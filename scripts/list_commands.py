"""Rewrite the list in docs/commands.md from the commands' own help.

python -m scripts.list_commands
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from hookkeeper.cli import SECTIONS

PAGE = Path(__file__).parents[1] / "docs/commands.md"
MARK = "<!-- `python -m scripts.list_commands` writes the rest of this page. -->\n"


def current_page() -> str:
    blocks = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK.strip()]
    for title, commands in SECTIONS.items():
        blocks.append(f"## {title}")
        for command in commands:
            blocks += _described(command, f"hookkeeper {command.name}")
    return "\n\n".join(blocks) + "\n"


def _described(command: click.Command, typed: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        for name, member in command.commands.items():
            yield from _described(member, f"{typed} {name}")
        return
    context = click.Context(command)
    _options, *arguments = command.collect_usage_pieces(context)
    yield f"### `{' '.join([typed, *arguments])}`"
    yield _as_markdown(inspect.cleandoc(command.help or ""))
    options = (p for p in command.params if isinstance(p, click.Option) and p.name != "config")
    records = (option.get_help_record(context) for option in options)
    rows = [f"| `{name}` | {_as_markdown(meaning)} |" for name, meaning in filter(None, records)]
    if rows:
        escaped = (re.sub(r"(?<=\w)\|", r"\\|", row) for row in rows)
        yield "\n".join(["| Option | Meaning |", "|---|---|", *escaped])


def _as_markdown(text: str) -> str:
    return " ".join(re.sub(r"--[a-z-]+|'\*'|\*", r"`\g<0>`", text).split())


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
