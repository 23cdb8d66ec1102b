"""How each receiver is started, and asked what it has finished."""

import json
import os
import signal
import subprocess
import sys
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack

import psutil
import redis
import sqlalchemy as sa

from benchmarks import events
from benchmarks.stage import ROOT, Stage, wait_for
from hookkeeper.demo.installation import Api, Installation
from hookkeeper.demo.servers import Program


class Contender(ABC):
    path = "/hooks/stripe"
    ceiling = 2_500  # More events a second than it can take: sizes the pre-built requests.
    web: Program

    def __init__(self, stage: Stage, cleanup: ExitStack) -> None:
        self.stage = stage
        self.cleanup = cleanup
        self.programs: list[Program] = []
        self.install()

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def start_web(self) -> None: ...

    @abstractmethod
    def start_workers(self) -> None: ...

    @abstractmethod
    def count_finished(self) -> int: ...

    @abstractmethod
    def finished_ids(self) -> Iterable[str]:
        """Return the id of every event that is stored and has nothing left to do."""

    def start_all(self) -> None:
        self.start_web()
        self.start_workers()

    def start(self, program: Program) -> Program:
        self.programs.append(self.cleanup.enter_context(program))
        return program

    def processes(self) -> list[psutil.Process]:
        roots = [psutil.Process(program.process.pid) for program in self.programs]
        return [process for root in roots for process in [root, *root.children(recursive=True)]]

    def logs(self) -> str:
        return "\n".join(program.log()[-3000:] for program in self.programs)


class Hookkeeper(Contender):
    """Default settings throughout, and nothing but its commands, configuration and API."""

    ceiling = 20_000

    def install(self) -> None:
        stage = self.stage
        lines = [
            f'database_url = "{stage.database_url}"',
            f'redis_url = "{stage.redis_url}"' if stage.setup == "postgres" else "",
            'handlers = ["benchmarks.handlers"]',
            "[sources.stripe]",
            'provider = "stripe"',
            'secrets = ["env:BENCH_SECRET"]',
        ]
        if stage.work == "forward":
            lines += [
                "[destinations.shop]",
                'url = "env:BENCH_DESTINATION_URL"',
                'secret = "env:BENCH_DESTINATION_SECRET"',
                'sources = ["stripe"]',
                f'events = ["{events.EVENT_TYPE}"]',
                f"concurrency = {stage.concurrency}" if stage.concurrency else "",
            ]
        self.installation = Installation(stage.folder, "\n".join(lines), stage.env)
        self.token = self.installation.token

    def start_web(self, role: str = "web") -> None:
        self.web = self.start(self.installation.role(role))
        self.api = self.cleanup.enter_context(Api(self.web.url, self.token))

    def start_workers(self) -> None:
        self.start(self.installation.role("worker"))

    def start_all(self) -> None:
        self.start_web("serve")

    def count_finished(self) -> int:
        return self.api.read("/stats")["events"].get("done", 0)

    def finished_ids(self) -> Iterable[str]:
        return (item["event_id"] for item in self.api.items("/events", state="done"))


class Peer(Contender):
    """A module of `benchmarks.peers`, served by 5 sync gunicorn workers."""

    module: str
    python = sys.executable

    def install(self) -> None:
        subprocess.run(self.call("create_tables"), env=os.environ | self.stage.env, check=True)
        self.engine = sa.create_engine(self.stage.database_url)
        self.cleanup.callback(self.engine.dispose)

    def call(self, function: str) -> list[str]:
        return [self.python, "-c", f"import {self.module} as peer; peer.{function}()"]

    def start_web(self) -> None:
        options = ["--workers=5", "--preload", "--no-control-socket", "--bind=127.0.0.1:{port}"]
        command = [self.python, "-m", "gunicorn", *options, f"{self.module}:app"]
        self.web = self.start(Program(*command, env=self.stage.env))

    def select(self, query: str) -> list:
        with self.engine.connect() as connection:
            return list(connection.scalars(sa.text(query)))


class Baseline(Peer):
    module = "benchmarks.peers.baseline"

    def start_workers(self) -> None:
        for _ in range(2):
            worker = self.start(Program(*self.call("run_worker"), env=self.stage.env))
            worker.stop_signal = signal.SIGKILL  # RQ's own shutdown can hang for a minute.
        with redis.from_url(self.stage.redis_url) as client:
            wait_for(lambda: client.scard("rq:workers"), 2)

    def count_finished(self) -> int:
        return self.select("select count(*) from ledger_entry")[0]

    def finished_ids(self) -> Iterable[str]:
        return self.select("select id from event where is_done")


class DjStripe(Peer):
    module = "benchmarks.peers.dj_stripe"
    python = str(ROOT / ".venv/dj-stripe/bin/python")
    endpoint = str(uuid.uuid4())
    path = f"/webhook/{endpoint}/"

    def install(self) -> None:
        self.stage.env["BENCH_ENDPOINT"] = self.endpoint
        super().install()

    def start_workers(self) -> None:
        """It has none: an event is finished once it is stored as valid."""

    def count_finished(self) -> int:
        return self.select("select count(*) from djstripe_webhookeventtrigger where valid")[0]

    def finished_ids(self) -> Iterable[str]:
        bodies = self.select("select body from djstripe_webhookeventtrigger where valid")
        return (json.loads(body)["id"] for body in bodies)


CONTENDERS = {"hookkeeper": Hookkeeper, "baseline": Baseline, "dj-stripe": DjStripe}
