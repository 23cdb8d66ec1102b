"""Runs gunicorn on sockets that the caller has bound."""

import asyncio
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any, ClassVar

import uvicorn
from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from uvicorn_worker import UvicornWorker

from hookkeeper import logs
from hookkeeper.errors import UserError
from hookkeeper.receiver import health
from hookkeeper.receiver.asgi import Front
from hookkeeper.settings.root import local_url

_LAST_REQUEST_SECONDS = 1
_DRAIN_SECONDS = 20


@dataclass(frozen=True)
class Listeners:
    """Bound once for all restarts and reloads, so connections wait instead of being refused."""

    public: socket.socket
    dashboard: socket.socket | None = None

    @property
    def url(self) -> str:
        return local_url("{}:{}".format(*self.public.getsockname()))

    def all(self) -> list[socket.socket]:
        return [listener for listener in (self.public, self.dashboard) if listener]

    def close(self) -> None:
        for listener in self.all():
            listener.close()


def listen(bind: str, option: str = "--bind") -> socket.socket:
    host, _, port = bind.strip().rpartition(":")
    if not (port.isdecimal() and int(port) < 65536):
        raise UserError(f"{option} must look like 127.0.0.1:8000, not {bind!r}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = (host.strip("[]") or "127.0.0.1", int(port))
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"Cannot listen on {bind}: {error.strerror}.") from None


def run(
    app: Flask,
    listeners: Listeners,
    when_ready: Callable[[], None],
    after_fork: Callable[[int], None],
) -> None:
    """`after_fork` is called in each gunicorn worker with its master's process id."""
    front: Any = Front
    if listeners.dashboard:
        private = listeners.dashboard.getsockname()[:2]
        front = lambda app: _keeping_private(Front(app), *private)  # noqa: E731
    options = {
        "bind": [f"fd://{listener.fileno()}" for listener in listeners.all()],
        "workers": app.config["SETTINGS"].receiver.processes,
        "worker_class": f"{__name__}.Worker",
        "keepalive": 75,  # Above the idle timeout of the usual proxies.
        "graceful_timeout": _DRAIN_SECONDS,
        "loglevel": "warning",
        "logger_class": _Logger,
        "control_socket_disable": True,
        "when_ready": lambda _arbiter: when_ready(),
        "post_fork": lambda arbiter, _worker: after_fork(arbiter.pid),
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return front(app)

    _Master(Server()).run()


def _keeping_private(front: Any, host: str, port: int) -> Any:
    """Serve the dashboard only to those who came in by its own address."""

    async def serve(scope: dict[str, Any], receive: Any, send: Any) -> None:
        path, (by_host, by_port) = scope["path"], scope["server"]
        private = by_port == port and host in (by_host, "0.0.0.0", "::")
        if private or path.startswith("/hooks/") or path in health.PATHS:
            await front(scope, receive, send)
        else:
            await send({"type": "http.response.start", "status": 404})
            await send({"type": "http.response.body", "body": b"Not found.\n"})

    return serve


class _Master(Arbiter):  # type: ignore[misc]
    """A terminal signals the whole group, but acting on that is the supervisor's job."""

    def handle_hup(self) -> None:
        pass

    def handle_int(self) -> None:
        pass


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers = [logs.Handler()]  # uvicorn's logger copies these.


class _DrainingServer(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig != signal.SIGINT:
            super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Leave new connections to our successor, and let each open one have a last request.

        uvicorn alone would close a connection whose next request is already on its way.
        """
        for server in self.servers:
            server.close()
        self.server_state.lame_duck = True
        await asyncio.sleep(0.05)
        for connection in list(self.server_state.connections):
            connection.retire(within=_LAST_REQUEST_SECONDS)
        deadline = time.monotonic() + _LAST_REQUEST_SECONDS
        while self.server_state.connections and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        await super().shutdown(sockets)


class Worker(UvicornWorker):  # type: ignore[misc]
    CONFIG_KWARGS: ClassVar = {
        "loop": "uvloop",
        "http": "hookkeeper.receiver.connections:Connection",
        "ws": "none",
        "lifespan": "off",
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
    }

    def init_signals(self) -> None:
        super().init_signals()
        for number in (signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)

    async def _serve(self) -> None:
        self.config.app = self.wsgi
        server = _DrainingServer(self.config)
        self._install_sigquit_handler()
        await server.serve(self.sockets)
        if not server.started:
            sys.exit(Arbiter.WORKER_BOOT_ERROR)
