"""Throwaway servers on loopback, which leave nothing behind."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from hookkeeper.errors import UserError

START_SECONDS = 60
STOP_SECONDS = 45


class ServerError(UserError):
    """A server is not installed or did not start. The message says what to do."""


class NotInstalled(ServerError):
    def __init__(self, program: str, *, debian: str, homebrew: str) -> None:
        self.debian = debian
        self.homebrew = homebrew
        super().__init__(
            f"{program} is not installed. Run `sudo apt-get install {debian}` on Debian, "
            f"or `brew install {homebrew}` on macOS."
        )


def free_port(preferred: int | None = None) -> int:
    """Return an unused port that no outgoing connection can take while its server is down."""
    while True:
        port = preferred or 12_000 + secrets.randbelow(20_000)  # Below the ephemeral range.
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
        preferred = None


def find_program(*candidates: str, debian: str, homebrew: str) -> Path:
    """Return the first candidate, a name on PATH or a full path, that can be run."""
    for candidate in candidates:
        if found := shutil.which(candidate):
            return Path(found)
    raise NotInstalled(Path(candidates[0]).name, debian=debian, homebrew=homebrew)


class Server(ABC):
    """One process with its own port and folder. Both outlast a `stop()`, until the block ends."""

    stop_signal = signal.SIGTERM
    folder: Path

    def __init__(self) -> None:
        self.name = type(self).__name__
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self.process_options: dict[str, Any] = {}

    @abstractmethod
    def command(self) -> list[str]: ...

    def prepare(self) -> None:  # noqa: B027
        """Fill the new folder, before the first start."""

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def log_path(self) -> Path:
        return self.folder / "output.log"

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def start(self) -> None:
        if self.is_running:
            return
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.process_options,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            if not self.is_running or time.monotonic() > deadline:
                self.stop()
                raise ServerError(f"{self.name} did not start:\n{self.log()[-4000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        if self.process is None:
            return
        self.process.send_signal(self.stop_signal)
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="hookkeeper-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)


class Redis(Server):
    """Saves nothing to disk, so a restart also wipes it."""

    @staticmethod
    def program() -> Path:
        return find_program(
            "redis-server", "valkey-server", debian="redis-server", homebrew="redis"
        )

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self) -> list[str]:
        return [str(self.program()), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class Program(Server):
    """Any command. With `{port}` in an argument, starting waits until it listens there."""

    def __init__(self, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.name = " ".join(arguments)
        self.arguments = arguments
        self.process_options["env"] = {**os.environ, **(env or {})}

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def command(self) -> list[str]:
        return [argument.replace("{port}", str(self.port)) for argument in self.arguments]

    def is_ready(self) -> bool:
        listens = any("{port}" in argument for argument in self.arguments)
        return not listens or super().is_ready()
