"""Chooses among the groups of state, source, type and cause, which can be tens of thousands."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from hookkeeper.store.counters import Group
from hookkeeper.store.database import db
from hookkeeper.store.states import EVENT_STATES
from hookkeeper.store.tables.counters import EventCount


class Choice(NamedTuple):
    """None stands for any."""

    state: Sequence[str] | None = None
    source: Sequence[str] | None = None
    type: Sequence[str] | None = None
    cause: Sequence[str] | None = None

    def covers(self, group: Group) -> bool:
        return all(one is None or value in one for one, value in zip(self, group, strict=True))

    def conditions(self, columns: Any) -> list[ColumnElement[bool]]:
        # Naming every state lets the key, which starts with the state, find one source.
        wanted = self._replace(state=self.state or list(EVENT_STATES))._asdict()
        return [getattr(columns, name).in_(one) for name, one in wanted.items() if one is not None]


def counts(choice: Choice, *by: str, limit: int | None = None) -> Counter[Any]:
    """Count the events by some of a group's fields. With several, the keys are tuples."""
    columns, total = [getattr(EventCount, name) for name in by], func.sum(EventCount.count)
    query = select(*columns, total).where(*choice.conditions(EventCount), EventCount.count != 0)
    rows = db.session.connection().execute(query.group_by(*columns).having(total > 0).limit(limit))
    return Counter({row[:-1] if by[1:] else row[0]: int(row[-1]) for row in rows.all()})


def chosen(choice: Choice, limit: int | None = None) -> list[Group]:
    return list(map(Group._make, counts(choice, *Group._fields, limit=limit)))
