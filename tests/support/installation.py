"""A folder with a configuration, in which the real commands run."""

import subprocess
import sys
import time
from contextlib import suppress

import httpx
import msgspec
import psutil
from sqlalchemy import text

from hookkeeper import settings
from hookkeeper.app import create_app
from hookkeeper.demo.servers import free_port
from hookkeeper.store.database import db
from hookkeeper.testing import SECRET, sign


def eventually(look, seconds=60):
    """Return the first true value that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (value := look()):
        assert time.monotonic() < deadline, f"Still {value!r} after {seconds} s."
        time.sleep(0.05)
    return value


class Installation:
    """Keywords are keys of the configuration. `handlers` is the text of a handler module."""

    def __init__(self, folder, handlers=None, **config):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        self.app = None
        self.configure(handlers, **config)

    def configure(self, handlers=None, **config):
        sources = config.pop("sources", {"stripe": {"provider": "stripe"}})
        config["sources"] = {name: {"secrets": [SECRET]} | keys for name, keys in sources.items()}
        if handlers:
            (self.folder / "shop.py").write_text(handlers)
            config["handlers"] = ["shop"]
        (self.folder / "hookkeeper.toml").write_bytes(msgspec.toml.encode(config))
        self.settings = settings.load(self.folder / "hookkeeper.toml")
        self._disconnect()
        self.app = create_app(self.settings)

    def run(self, *arguments, **options):
        command = [sys.executable, "-m", "hookkeeper", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)

    def start(self, role="serve"):
        """Return the process. One that serves HTTP is answering by then."""
        web = role in ("serve", "web")
        command = [sys.executable, "-m", "hookkeeper", role]
        command += ["--bind", f"127.0.0.1:{self.port}"] if web else []
        with (self.folder / "output.log").open("ab") as log:
            process = psutil.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.processes.append(process)
        if web:
            eventually(lambda: self._answers(process))
        return process

    def stop(self):
        """Send SIGTERM, and return the exit codes."""
        processes, self.processes = self.processes, []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        return [process.wait(60) for process in processes]

    def kill(self):
        """SIGKILL every process that it started, and their children."""
        processes, self.processes = self.processes, []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                for member in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait(60)

    def send(self, source, payload, **options):
        url = f"{self.settings.public_url or self.url}/hooks/{source}"
        request = sign(self.settings.sources[source], payload, url=url, **options)
        path = f"/hooks/{source}{request.url.removeprefix(url)}"
        return self.http.post(path, content=request.body, headers=request.headers)

    def query(self, sql, **parameters):
        with self.app.app_context():
            return [tuple(row) for row in db.session.execute(text(sql), parameters)]

    def state(self, event_id):
        rows = self.query("SELECT state FROM events WHERE event_id = :id", id=event_id)
        return rows[0][0] if rows else None

    @property
    def output(self):
        return (self.folder / "output.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._disconnect()

    def _disconnect(self):
        if self.app:
            with self.app.app_context():
                db.engine.dispose()

    def _answers(self, process):
        assert process.poll() is None, self.output
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success
