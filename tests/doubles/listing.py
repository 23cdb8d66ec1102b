import math
import time

from hookkeeper.demo.http_double import Answered, HttpDouble
from hookkeeper.providers.times import read_time, write_time


def iso(at=None):
    return write_time(int(time.time() if at is None else at), "rfc3339")


class ListingDouble(HttpDouble):
    """Holds one list in order of time. New items show in it only after `lag` seconds."""

    api_key = "key_0f3a9c1d"
    page_cap = 100
    lag = 0

    def __init__(self):
        super().__init__()
        self.stored = []

    def store(self, item, at=None):
        self.stored.append((read_time(iso(at)), time.time(), item))
        return item

    def remove(self, item):
        self.stored = [entry for entry in self.stored if entry[2] is not item]

    def listed(self, since=None, until=None):
        since, until = read_time(since) or 0, read_time(until) or math.inf
        return [
            item
            for at, stored_at, item in sorted(self.stored, key=lambda entry: entry[0])
            if since <= at <= until and stored_at <= time.time() - self.lag
        ]

    def page(self, items, key, after, size):
        """Return the items that follow the one named `after`, and the next such name."""
        start = [str(item[key]) for item in items].index(after) + 1 if after else 0
        end = start + min(int(size), self.page_cap)
        return items[start:end], str(items[end - 1][key]) if end < len(items) else None

    def find(self, key, value):
        return next((item for *_, item in self.stored if item[key] == value), None)

    def one(self, key, value):
        item = self.find(key, value)
        return Answered(item) if item else self.error(404)

    def has_bearer(self, asked, token=None):
        return asked.headers.get("authorization") == f"Bearer {token or self.api_key}"
