"""What the simulated Stripe holds. It lives in a temporary SQLite file, so millions fit."""

import sqlite3
import time
from collections.abc import Iterable
from typing import Any

import msgspec

Json = dict[str, Any]

_SCHEMA = """
    pragma journal_mode = off;
    create table items (
        position integer primary key, id text unique, kind text, account text,
        created real, stored_at real, status text, listed integer default 1, body blob
    );
    create index lists on items (kind, account, created, position);
"""


class State:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(self, account: str | None, items: Iterable[tuple[float, Json]]) -> None:
        now, encode = time.time(), msgspec.json.encode
        with self._db:
            self._db.executemany(
                "insert into items (id, kind, account, created, stored_at, status, body)"
                " values (?, ?, ?, ?, ?, ?, ?)",
                (
                    (it["id"], it["object"], account or "", at, now, it.get("status"), encode(it))
                    for at, it in items
                ),
            )

    def replace(self, item: Json) -> None:
        self._db.execute(
            "update items set status = ?, body = ? where id = ?",
            (item.get("status"), msgspec.json.encode(item), item["id"]),
        )

    def unlist(self, id: str) -> None:
        self._db.execute("update items set listed = 0 where id = ?", (id,))

    def remove(self, id: str) -> None:
        self._db.execute("delete from items where id = ?", (id,))

    def find(self, id: str) -> tuple[Json, str | None]:
        """Return an item and its account, or raise KeyError."""
        row = self._db.execute("select body, account from items where id = ?", (id,)).fetchone()
        if row is None:
            raise KeyError(id)
        return msgspec.json.decode(row[0]), row[1] or None

    def page(
        self,
        kind: str,
        account: str | None,
        *,
        created: tuple[float, float],
        stored_before: float,
        without_status: str | None,
        fields: dict[str, str],
        after: str | None,
        limit: int,
    ) -> list[tuple[str, bytes]]:
        """Return ids and bodies, newest first. Raise KeyError if `after` is not there."""
        before = (created[1], 0)
        if after:
            query = "select created, position from items where id = ?"
            if not (before := self._db.execute(query, (after,)).fetchone()):
                raise KeyError(after)
        matches = "".join(f" and json_extract(cast(body as text), '$.{f}') = ?" for f in fields)
        values = (kind, account or "", created[0], *before, stored_before, without_status)
        return self._db.execute(
            "select id, body from items where kind = ? and account = ? and created >= ?"
            " and (created, position) < (?, ?) and listed and stored_at <= ?"
            f" and coalesce(status, '') is not ?{matches}"
            " order by created desc, position desc limit ?",
            (*values, *fields.values(), limit),
        ).fetchall()
