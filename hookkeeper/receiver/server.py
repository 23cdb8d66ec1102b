"""Runs gunicorn on a socket that the caller has bound."""

import socket
from collections.abc import Callable
from typing import Any, ClassVar

from flask import Flask
from gunicorn.app.base import BaseApplication
from uvicorn_worker import UvicornWorker

from hookkeeper.errors import UserError
from hookkeeper.receiver.asgi import Front


class Worker(UvicornWorker):  # type: ignore[misc]
    CONFIG_KWARGS: ClassVar = {
        "loop": "uvloop",
        "http": "httptools",
        "ws": "none",
        "lifespan": "off",
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
    }


def listen(bind: str) -> socket.socket:
    """Bound once for all restarts, so that connections wait instead of being refused."""
    host, _, port = bind.strip().rpartition(":")
    if not (port.isdecimal() and int(port) < 65536):
        raise UserError(f"--bind must look like 127.0.0.1:8000, not {bind!r}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = (host.strip("[]") or "127.0.0.1", int(port))
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"Cannot listen on {bind}: {error.strerror}.") from None


def run(app: Flask, listener: socket.socket, after_fork: Callable[[int], None]) -> None:
    """`after_fork` is called in each gunicorn worker with its master's process id."""
    options = {
        "bind": f"fd://{listener.fileno()}",
        "workers": app.config["SETTINGS"].receiver.processes,
        "worker_class": f"{__name__}.Worker",
        "keepalive": 75,  # Above the idle timeout of the usual proxies.
        "graceful_timeout": 20,
        "loglevel": "warning",
        "control_socket_disable": True,
        "post_fork": lambda arbiter, _worker: after_fork(arbiter.pid),
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return Front(app)

    Server().run()
