"""Picks one process to speak for the installation, with no help from the database."""

import fcntl
import uuid
from contextlib import ExitStack, suppress

from hookkeeper.settings import Settings

_KEY = "hookkeeper-floor"
_HOLD = """
redis.call('SET', KEYS[1], ARGV[1], 'NX')
return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('EXPIRE', KEYS[1], ARGV[2])
"""
_LEAVE = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])"
_SENDING_SECONDS = 60


class Floor:
    """A file lock decides on one machine, and Redis between machines.

    A lock that cannot be asked counts as won: two messages are better than none.
    """

    def __init__(self) -> None:
        self._held = ExitStack()
        self._name: str | None = None

    def hold(self, settings: Settings) -> bool:
        """Call it at every check, which renews the hold."""
        if self._name is None:
            try:
                # The configuration needs no room on a full disk, and no right to write.
                file = self._held.enter_context(settings.path.open("rb"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.leave()
                return False
            except OSError:
                pass
            self._name = uuid.uuid4().hex
            self._held.callback(self._ask_redis, settings, _LEAVE)
        return self._ask_redis(settings, _HOLD)

    def leave(self) -> None:
        self._held.close()
        self._name = None

    def _ask_redis(self, settings: Settings, script: str) -> bool:
        if url := settings.redis_url:
            from redis import Redis, RedisError

            lease = 2 * settings.alerts.check_seconds + _SENDING_SECONDS
            with suppress(RedisError), Redis.from_url(url, socket_connect_timeout=5) as redis:
                return bool(redis.eval(script, 1, _KEY, str(self._name), lease))
        return True
