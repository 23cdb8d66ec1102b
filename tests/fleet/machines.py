"""The fleet, and the outside world that it deals with."""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from unittest.mock import patch

from benchmarks.events import SECRET
from hookkeeper.demo.stripe_double import StripeDouble
from tests.drill.sender import Sender
from tests.drill.shop import Shop
from tests.ops.conftest import Channel
from tests.support.installation import Installation
from tests.support.servers import Postgres, Redis

ROLES = ("web", "worker", "scheduler")


class Fleet:
    """`stripe` takes the traffic, and `billing` is reconciled."""

    def __init__(self, cleanup):
        self.cleanup, now = cleanup, datetime.now(UTC)
        postgres, redis = cleanup.enter_context(Postgres()), cleanup.enter_context(Redis())
        stripe = cleanup.enter_context(StripeDouble())
        self.channel = cleanup.enter_context(Channel())
        self.shop = Shop(self._new_folder(), postgres.create_database(), careless=False)
        self.shop.create()
        cleanup.callback(self.shop.engine.dispose)
        source = {"provider": "stripe", "secrets": [SECRET]}
        scope = {"events": ["charge.*"], "start_at": now - timedelta(days=1)}
        reconciled = {"api_key": stripe.api_key, "api_base": stripe.url, "reconcile": scope}
        self.config = {
            "lease_seconds": 2,
            "handler_timeout_seconds": 3,
            "database_url": postgres.create_database(),
            "redis_url": redis.url,
            "sources": {"stripe": source, "billing": source | reconciled},
            "alerts": {"notify": [self.channel.apprise_url], "check_seconds": 1},
            "timezone": "UTC",
            "reconcile_at": (now - timedelta(hours=12)).time(),  # So that no other night comes.
            "workers": 2,
            "receiver": {"processes": 1},
        }
        self.machines = {role: [] for role in ROLES}
        self.sender = _Balancer(self.machines["web"])

    @property
    def hookkeeper(self):
        """Any of them can be asked about the database."""
        return self.machines["web"][0]

    def add(self, role):
        folder = self._new_folder()
        machine = Installation(folder, self.shop.handler_module(), **self.config)
        self.cleanup.enter_context(machine)
        with patch.dict(os.environ, TMPDIR=str(folder), HOME=str(folder)):
            machine.start(role)
        self.machines[role].append(machine)

    def kill_the_oldest(self, role):
        self.machines[role].pop(0).kill()

    def _new_folder(self):
        return Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))


class _Balancer(Sender):
    """Each round of attempts goes to the next receiver that is alive."""

    def __init__(self, receivers):
        super().__init__(port=None)
        self.receivers, self.turns = receivers, count()

    def _attempt(self, deliveries, rate):
        alive = list(self.receivers)
        self.port = alive[next(self.turns) % len(alive)].port
        return super()._attempt(deliveries, rate)
