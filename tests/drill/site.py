"""Everything that the drill runs, and so everything that it may break."""

import tempfile
from pathlib import Path

import psutil

from benchmarks.events import SECRET
from tests.drill.sender import Sender
from tests.drill.shop import Shop
from tests.support.installation import Installation, eventually
from tests.support.servers import Postgres, Redis


class Site:
    def __init__(self, cleanup, setup, careless):
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.postgres = self.redis = None
        shop_url, servers = f"sqlite:///{folder}/shop.db", {}
        if setup == "postgres":
            self.postgres = cleanup.enter_context(Postgres())
            self.redis = cleanup.enter_context(Redis())
            shop_url = self.postgres.create_database()
            servers = {"database_url": self.postgres.create_database(), "redis_url": self.redis.url}
        self.shop = Shop(folder, shop_url, careless)
        self.shop.create()
        cleanup.callback(self.shop.engine.dispose)
        installation = Installation(
            folder,
            self.shop.handler_module(),
            sources={"stripe": {"provider": "stripe", "secrets": [SECRET]}},
            # The defaults, but in seconds where they take hours.
            retry_delays=[0.2, 0.5, 1, 1, 2, 2, 4, 8, 16],
            lease_seconds=2,
            handler_timeout_seconds=3,
            **servers,
        )
        self.hookkeeper = cleanup.enter_context(installation)
        self.roles = {}
        self.start("worker", "scheduler", "web")
        self.sender = Sender(installation.port)

    def start(self, *roles):
        """Return once they are past start-up, which rightly fails if the database is down."""
        self.roles |= {role: self.hookkeeper.start(role) for role in roles}
        eventually(lambda: all(self.roles[role].children() for role in roles))

    def processes(self, *roles):
        """Return each role's supervisor, followed by its descendants."""
        supervisors = [psutil.Process(self.roles[role].pid) for role in roles or self.roles]
        return [each for parent in supervisors for each in [parent, *parent.children(True)]]
