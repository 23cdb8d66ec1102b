"""Asks the provider for objects by id."""

from collections import Counter
from dataclasses import replace

import msgspec

from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis.contract import Api
from hookkeeper.providers.apis.errors import ApiError, Disconnected, Unconfirmed, stops_the_run
from hookkeeper.store.records import RecordState

_FAILURES_IN_A_ROW = 3


class Suspect(msgspec.Struct):
    state: Snapshot
    fetched_at: float
    in_window: bool


def wanted(record: RecordState) -> Snapshot:
    data = msgspec.json.decode(record.data) if record.data else None
    return Snapshot(record.type, record.object_id, data, account=record.account, url=record.url)


class Fetching:
    """Fetches many objects. One that the provider cannot serve does not hide the others."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._in_a_row = 0
        self._disconnected: dict[str | None, str] = {}
        self.error: ApiError | None = None
        self.unconfirmed: Counter[str] = Counter()
        """How many objects the provider would not answer for, by the reason."""

    def fetch(self, wanted: Snapshot, *, was_seen: bool = False) -> Snapshot | None:
        """Return None if nothing is known of the object.

        If this run has seen it, any 404 reads as deleted, for the caller to weigh against that.
        """
        if known := self._disconnected.get(wanted.account):
            self.unconfirmed[known] += 1
            return None
        try:
            state = self._api.fetch(wanted)
        except Unconfirmed as reason:
            if isinstance(reason, Disconnected):
                self._disconnected[wanted.account] = str(reason)
            self.unconfirmed[str(reason)] += 1
            return None
        except ApiError as error:
            if was_seen and error.status == 404:
                return replace(wanted, data=None, deleted=True)
            self.error, self._in_a_row = error, self._in_a_row + 1
            if stops_the_run(error) or self._in_a_row >= _FAILURES_IN_A_ROW:
                raise
            return None
        self._in_a_row = 0
        return state

    def finish(self) -> None:
        if self.error:
            raise self.error
