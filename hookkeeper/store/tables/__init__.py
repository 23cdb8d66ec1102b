"""The models, a module per area."""

from typing import TYPE_CHECKING, Annotated, Any

from sqlalchemy import BigInteger, Index, Integer, text
from sqlalchemy.orm import mapped_column

from hookkeeper.store.database import Base, db

if TYPE_CHECKING:
    Model = Base
else:
    Model = db.Model

ROW_ID = BigInteger().with_variant(Integer, "sqlite")
"""Only a column declared INTEGER is SQLite's own row id."""

Serial = Annotated[int, mapped_column(ROW_ID, primary_key=True)]
EventKey = Annotated[int, mapped_column(ROW_ID, primary_key=True, autoincrement=False)]
Key = Annotated[str, mapped_column(primary_key=True)]
NumberKey = Annotated[int, mapped_column(primary_key=True, autoincrement=False)]

CLUSTERED: dict[str, Any] = {"sqlite_with_rowid": False}
NEVER_REUSE_IDS: dict[str, Any] = {"sqlite_autoincrement": True}


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))
