"""Reads only the start of a body or of a record's data, either of which can be many megabytes."""

from hookkeeper.store import sql
from hookkeeper.store.events import Stored


def of_event(event_pk: int, length: int) -> Stored | None:
    rows = sql.run(
        f"""SELECT {", ".join(Stored._fields[:-1])},
            CASE WHEN size > {length:d} THEN substr(body, 1, {length:d}) ELSE body END
        FROM events LEFT JOIN payloads ON event_pk = id WHERE id = :pk""",
        pk=event_pk,
    )
    return next(map(Stored._make, rows), None)


def of_record(number: int, length: int) -> bytes | None:
    query = f"SELECT substr(data, 1, {length:d}) FROM records WHERE id = :number"
    return next((data for (data,) in sql.run(query, number=number)), None)
