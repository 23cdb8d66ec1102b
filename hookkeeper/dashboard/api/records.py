from typing import Any, Literal

import msgspec
from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard import contents, disclosure, versions
from hookkeeper.dashboard.api.base import Input, Masked, Page, Paging, Reply, Time, endpoint, found
from hookkeeper.dashboard.api.events import Event
from hookkeeper.dashboard.api.showing import Reveal, as_json
from hookkeeper.store import browsing
from hookkeeper.store.tables.records import Record as StoredRecord

blueprint = Blueprint("records", __name__)


class RecordFilter(Input):
    q: str = Field("", description="A whole id.")
    source: str = ""
    type: str = ""
    tied: Literal["", "true"] = Field("", description="Only those that may be out of date.")


class RecordQuery(Paging, RecordFilter):
    pass


class Record(Reply):
    source: str
    type: str
    id: Masked = Field(description="The provider's.")
    status: str | None
    deleted: bool
    tied: bool = Field(description="Whether another state of the same moment may be the newer.")
    at: Time | None = Field(description="The provider's time for this state.")
    updated_at: Time
    event: int | None = Field(description="Our id of the event that carried this state.")
    account: str | None

    @staticmethod
    def of(row: Any) -> "Record":
        renamed = {"id": row.object_id, "tied": bool(row.rivals), "event": row.event_pk}
        same = {name: getattr(row, name) for name in Record.model_fields.keys() - renamed.keys()}
        return Record(**same, **renamed)


class RecordWithData(Record):
    data: Any
    data_is_cut: bool = Field(
        description="Whether it was too large to mask. `reveal` gives it all."
    )


class VersionQuery(Paging, Reveal):
    pass


class Change(Reply):
    path: str
    before: Any
    after: Any


class Version(Reply):
    event: Event
    changes: list[Change] | None = Field(description="Null if there is nothing to compare with.")
    changes_are_cut: bool = Field(
        description="Whether only the start of a large state was compared."
    )

    @staticmethod
    def of(version: versions.Version) -> "Version":
        changes = [
            Change(path=p, before=as_json(b), after=as_json(a)) for p, b, a in version.changes or ()
        ]
        event = Event.all_of([version.event])[0]
        known = None if version.changes is None else changes
        return Version(event=event, changes=known, changes_are_cut=version.is_cut)


@blueprint.get("/records")
@endpoint("viewer")
def list_records(query: RecordQuery) -> Page[Record]:
    """List records without their data, the last to appear first."""
    rows = browsing.records(query.limit, query.cursor_id, **query.filters)
    return Page[Record].of_slice(rows, Record.of)


@blueprint.get("/records/<source>/<type>/<path:id>")
@endpoint("viewer")
def read_record(source: str, type: str, id: str, query: Reveal) -> RecordWithData:
    """Read the newest known state of an object."""
    record = _record(source, type, id, query)
    if query.reveal:
        data, is_cut = msgspec.Raw(record.data or b"null"), False
    else:
        held = contents.of_record(record, whole=True)
        data, is_cut = as_json(held.data), held.is_cut
    return RecordWithData(**dict(Record.of(record)), data=data, data_is_cut=is_cut)


@blueprint.get("/record-versions/<source>/<type>/<path:id>")
@endpoint("viewer")
def list_record_versions(source: str, type: str, id: str, query: VersionQuery) -> Page[Version]:
    """List the events about an object, newest first, with what each changed."""
    record = _record(source, type, id, query)
    veil = contents.veil_of(record, lifted=query.reveal)
    return Page[Version].of_slice(
        versions.of(record, veil, query.limit, query.cursor_id), Version.of
    )


def _record(source: str, type: str, id: str, query: Reveal) -> StoredRecord:
    reveal, record = (
        query.may_reveal(),
        found(browsing.record_named(source, f"{type}/{id}"), "record"),
    )
    if reveal:
        disclosure.note_record_reveal(record)
    return record
