"""A Hookkeeper installation, driven from outside as its owner would: by file, command and API."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from hookkeeper.demo.servers import Program, ServerError

# -P keeps the working folder off the import path, as the `hookkeeper` script does.
THIS_HOOKKEEPER = (sys.executable, "-P", "-m", "hookkeeper")


class Installation:
    def __init__(
        self, folder: Path, configuration: str, env: Mapping[str, str] | None = None
    ) -> None:
        path = folder / "hookkeeper.toml"
        path.write_text(configuration, encoding="utf-8")
        self.folder = folder
        self.env = {**(env or {}), "HOOKKEEPER_CONFIG": str(path)}

    def run(self, *arguments: str, stdin: str = "", exit_codes: tuple[int, ...] = (0,)) -> str:
        """Run a command to its end and return what it printed."""
        result = subprocess.run(
            [*THIS_HOOKKEEPER, *arguments],
            cwd=self.folder,
            env=os.environ | self.env,
            input=stdin,
            capture_output=True,
            text=True,
        )
        if result.returncode not in exit_codes:
            raise ServerError(f"`hookkeeper {' '.join(arguments)}` failed:\n{result.stderr}")
        return result.stdout

    def role(self, name: str) -> Program:
        """Return `serve`, `web`, `worker` or `scheduler`, to start in a `with` block."""
        bind = ["--bind", "127.0.0.1:{port}"] if name in {"serve", "web"} else []
        program = Program(*THIS_HOOKKEEPER, name, *bind, env=self.env)
        program.name = f"`hookkeeper {name}`"
        return program

    @cached_property
    def token(self) -> str:
        return self.run("tokens", "create", "driver", "--role", "admin").strip()


class Api(httpx.Client):
    def __init__(self, url: str, token: str) -> None:
        super().__init__(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,  # A proxy named in the environment cannot reach this loopback.
        )

    def read(self, path: str, **query: str | int) -> Any:
        return self.get(path, params=query).raise_for_status().json()

    def items(self, path: str, **query: str | int) -> Iterator[dict[str, Any]]:
        """Yield the items on every page of a list."""
        while True:
            page = self.read(path, limit=200, **query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]
