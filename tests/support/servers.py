"""The real servers and browser that tests need. A missing one is an error, never a skip."""

import os
import pwd
import signal
import subprocess
import uuid
from pathlib import Path

import psycopg

from hookkeeper.demo.servers import Redis, Server, ServerError, find_program, free_port

__all__ = ["Postgres", "Redis", "ServerError", "chromium_path", "free_port", "nginx_path"]

# Debian and Homebrew keep the server's programs off PATH.
INITDB_PATTERNS = [
    "usr/lib/postgresql/*/bin/initdb",
    "opt/homebrew/opt/postgresql*/bin/initdb",
    "usr/local/opt/postgresql*/bin/initdb",
    "Applications/Postgres.app/Contents/Versions/*/bin/initdb",
]


def chromium_path():
    """Return the browser for Playwright's `executable_path`. Set CHROMIUM to choose another."""
    return str(
        find_program(
            os.environ.get("CHROMIUM", "chromium"),
            "chromium-browser",
            "google-chrome",
            "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            "/Applications/Chromium.app/Contents/MacOS/Chromium",
            debian="chromium",
            homebrew="--cask google-chrome",
        )
    )


def nginx_path():
    return str(find_program("nginx", "/usr/sbin/nginx", debian="nginx", homebrew="nginx"))


class Postgres(Server):
    """A new cluster, as durable as any by default. Keywords set its parameters: `fsync="off"`."""

    stop_signal = signal.SIGINT  # "Fast" shutdown, which does not wait for clients.

    def __init__(self, **parameters):
        super().__init__()
        self.parameters = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            **parameters,
        }
        # Without a locale in its environment the server will not start on macOS.
        self.process_options["env"] = os.environ | {"LC_ALL": "C"}

    @staticmethod
    def program(name="postgres"):
        installed = [str(path) for glob in INITDB_PATTERNS for path in Path("/").glob(glob)]
        initdb = find_program(
            *sorted(installed, reverse=True),
            "initdb",
            debian="postgresql",
            homebrew="postgresql@17",
        )
        return initdb.resolve().with_name(name)

    def prepare(self):
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = pwd.getpwnam("nobody")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self.process_options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        initdb = subprocess.run(
            [self.program("initdb"), "data", *options],
            cwd=self.folder,
            capture_output=True,
            text=True,
            **self.process_options,
        )
        if initdb.returncode:
            raise ServerError(f"initdb failed:\n{initdb.stderr}")

    def command(self):
        parameters = [f"--{name}={value}" for name, value in self.parameters.items()]
        return [str(self.program()), "-D", "data", *parameters]

    def is_ready(self):
        try:
            self.execute("select 1")
        except psycopg.OperationalError:
            return False
        return True

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        """Run one statement as the superuser, outside any transaction."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def run_in(self):
        """Leave a gigabyte of WAL files to reuse, as a server that has been busy has.

        A new one makes each file when it needs it, and all commits wait for that.
        """
        switch = "pg_logical_emit_message(false, '', ''), pg_switch_wal()"
        self.execute(f"select {switch} from generate_series(1, 64)")
        self.execute("checkpoint")

    def create_database(self):
        """Return the URL of a new, empty database."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.execute(f"create database {name}")
        return self.url(name)
