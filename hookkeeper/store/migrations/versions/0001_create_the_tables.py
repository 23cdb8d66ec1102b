"""Create the tables"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

_REFUSAL = "'The audit log is append-only.'"
_KEPT = ("id", "at", "actor", "action", "target", "event_pk")
# A reason that someone typed can name a customer, so erasing that customer may blank it.
_MORE_THAN_ERASURE = f"""NEW.detail IS DISTINCT FROM '[erased]'
    OR {" OR ".join(f"NEW.{name} IS DISTINCT FROM OLD.{name}" for name in _KEPT)}"""


def upgrade() -> None:
    _create_tables()
    _make_the_audit_log_append_only()
    if op.get_bind().dialect.name == "postgresql":
        # By default, dead rows may reach a fifth of a table, and these tables grow for years.
        for table in ("events", "payloads", "terms", "records", "steps", "attempts"):
            op.execute(f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.01)")


def _create_tables() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("detail", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("noticed_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("fired_at", sa.Double(), nullable=True),
        sa.Column("cleared_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "alerts_open",
        "alerts",
        ["kind", "subject"],
        unique=True,
        sqlite_where=sa.text("cleared_at IS NULL"),
        postgresql_where=sa.text("cleared_at IS NULL"),
    )
    op.create_table(
        "attempts",
        sa.Column("event_pk", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("step", TEXT, nullable=False),
        sa.Column("token", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("duration", sa.Double(), nullable=True),
        sa.Column("outcome", TEXT, nullable=False),
        sa.Column("error_class", TEXT, nullable=True),
        sa.Column("error", TEXT, nullable=True),
        sa.Column("traceback", TEXT, nullable=True),
        sa.Column("place", TEXT, nullable=True),
        sa.Column("status", sa.BigInteger(), nullable=True),
        sa.Column("reply", TEXT, nullable=True),
        sa.Column("effects", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("event_pk", "step", "token"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "audit_log",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("event_pk", sa.BigInteger(), nullable=True),
        sa.Column("detail", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_log_by_action", "audit_log", ["action", "id"])
    op.create_index("audit_log_by_actor", "audit_log", ["actor", "id"])
    op.create_index(op.f("audit_log_by_event_pk"), "audit_log", ["event_pk"])
    op.create_index("audit_log_by_target", "audit_log", ["target", "id"])
    op.create_table(
        "bulk_items",
        sa.Column("run_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("event_pk", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("superseded", sa.Boolean(), nullable=False),
        sa.Column("outcome", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("run_id", "event_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "bulk_runs",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("scope", TEXT, nullable=False),
        sa.Column("selection", sa.JSON(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("audit_mark", sa.BigInteger(), nullable=False),
        sa.Column("trial_pk", sa.BigInteger(), nullable=True),
        sa.Column("task_id", sa.BigInteger(), nullable=True),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("superseded", sa.BigInteger(), nullable=False),
        sa.Column("breakdown", sa.JSON(), nullable=False),
        sa.Column("skip_superseded", sa.Boolean(), nullable=False),
        sa.Column("acted", sa.BigInteger(), nullable=False),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("tidied", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "causes",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("step", TEXT, nullable=False),
        sa.Column("error_class", TEXT, nullable=False),
        sa.Column("message", TEXT, nullable=False),
        sa.Column("state", TEXT, server_default="open", nullable=False),
        sa.Column("owner", TEXT, nullable=True),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("sample_event_pk", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("causes_by_kind", "causes", ["step", "error_class", "last_seen"])
    op.create_table(
        "chore_runs",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("period", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "cookie_name",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "diff_remarks",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("diff_id", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("diff_remarks_by_diff", "diff_remarks", ["diff_id"])
    op.create_table(
        "diffs",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("against", TEXT, nullable=False),
        sa.Column("place", TEXT, nullable=False),
        sa.Column("subject_id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("account", TEXT, nullable=True),
        sa.Column("object_type", TEXT, nullable=True),
        sa.Column("object_id", TEXT, nullable=True),
        sa.Column("event_pk", sa.BigInteger(), nullable=True),
        sa.Column("sides", TEXT, nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=True),
        sa.Column("currency", TEXT, nullable=True),
        sa.Column("repaired", sa.Boolean(), nullable=False),
        sa.Column("first_run_id", sa.BigInteger(), nullable=False),
        sa.Column("last_run_id", sa.BigInteger(), nullable=False),
        sa.Column("first_seen_at", sa.Double(), nullable=False),
        sa.Column("last_seen_at", sa.Double(), nullable=False),
        sa.Column("closed_at", sa.Double(), nullable=True),
        sa.Column("assignee", TEXT, nullable=True),
        sa.Column("accepted_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "diffs_by_object",
        "diffs",
        ["object_id"],
        sqlite_where=sa.text("object_id IS NOT NULL"),
        postgresql_where=sa.text("object_id IS NOT NULL"),
    )
    op.create_index("diffs_by_run", "diffs", ["source", "last_run_id"])
    op.create_index(
        "diffs_live",
        "diffs",
        ["source", "against", "place", "subject_id"],
        unique=True,
        sqlite_where=sa.text("closed_at IS NULL"),
        postgresql_where=sa.text("closed_at IS NULL"),
    )
    op.create_index(
        "diffs_live_in_order",
        "diffs",
        ["id"],
        sqlite_where=sa.text("closed_at IS NULL"),
        postgresql_where=sa.text("closed_at IS NULL"),
    )
    op.create_table(
        "duplicates",
        sa.Column("event_pk", ROW_ID, autoincrement=False, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("event_pk"),
    )
    op.create_table(
        "effects",
        sa.Column("source", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("reference", TEXT, nullable=False),
        sa.Column("event_pk", sa.BigInteger(), nullable=False),
        sa.Column("taken_until", sa.Double(), nullable=True),
        sa.Column("result", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("source", "action", "reference"),
    )
    op.create_table(
        "erasures",
        sa.Column("fingerprint", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint"),
    )
    op.create_table(
        "event_counts",
        sa.Column("state", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("shard", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("state", "source", "type", "cause", "shard"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=True),
        sa.Column("discarded_from", TEXT, nullable=True),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=True),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("backfilled", sa.Boolean(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("secret", sa.BigInteger(), nullable=True),
        sa.Column("account", TEXT, nullable=True),
        sa.Column("api_version", TEXT, nullable=True),
        sa.Column("object_type", TEXT, nullable=True),
        sa.Column("object_id", TEXT, nullable=True),
        sa.Column("amount", sa.BigInteger(), nullable=True),
        sa.Column("currency", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("event_id", "source", name=op.f("events_unique_event_id_source")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "events_by_group", "events", ["state", "source", "type", "cause", "received_at", "id"]
    )
    op.create_index("events_by_time", "events", ["received_at", "id"])
    op.create_table(
        "failures",
        sa.Column("event_pk", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("event_pk", "at"),
        sqlite_with_rowid=False,
    )
    op.create_index("failures_by_time", "failures", ["at", "event_pk"])
    op.create_table(
        "guesses",
        sa.Column("key", TEXT, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("guesses_by_expires_at"), "guesses", ["expires_at"])
    op.create_table(
        "inbox",
        sa.Column("event_pk", ROW_ID, autoincrement=False, nullable=False),
        sa.Column("is_new", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("event_pk"),
    )
    op.create_table(
        "lanes",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("open_until", sa.Double(), nullable=True),
        sa.Column("next_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "ledger_entries",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("reference", TEXT, nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", TEXT, nullable=False),
        sa.Column("event_pk", sa.BigInteger(), nullable=False),
        sa.Column("posted_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint(
            "reference",
            "source",
            "action",
            name=op.f("ledger_entries_unique_reference_source_action"),
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ledger_entries_by_time", "ledger_entries", ["posted_at"])
    op.create_table(
        "ledger_totals",
        sa.Column("source", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("currency", TEXT, nullable=False),
        sa.Column("shard", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("entries", sa.BigInteger(), nullable=False),
        sa.Column("billions", sa.BigInteger(), nullable=False),
        sa.Column("units", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("source", "action", "currency", "shard"),
    )
    op.create_table(
        "links",
        sa.Column("secret_hash", TEXT, nullable=False),
        sa.Column("purpose", TEXT, nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("secret_hash"),
    )
    op.create_index(op.f("links_by_expires_at"), "links", ["expires_at"])
    op.create_table(
        "notifications",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("channel", TEXT, nullable=False),
        sa.Column("thread", TEXT, nullable=False),
        sa.Column("tone", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("body", TEXT, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "payloads",
        sa.Column("event_pk", ROW_ID, autoincrement=False, nullable=False),
        sa.Column("headers", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("event_pk"),
    )
    op.create_table(
        "processes",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "records",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("object_id", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=True),
        sa.Column("at", sa.Double(), nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=True),
        sa.Column("created", sa.Boolean(), nullable=False),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.Column("rivals", TEXT, nullable=True),
        sa.Column("event_pk", sa.BigInteger(), nullable=True),
        sa.Column("fetched_at", sa.Double(), nullable=True),
        sa.Column("event_at", sa.Double(), nullable=True),
        sa.Column("event_digest", sa.BigInteger(), nullable=True),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("account", TEXT, nullable=True),
        sa.Column("url", TEXT, nullable=True),
        sa.Column("data", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint(
            "object_id", "source", "type", name=op.f("records_unique_object_id_source_type")
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("records_by_type", "records", ["type", "source", "id"])
    op.create_index(
        "records_tied",
        "records",
        ["id"],
        sqlite_where=sa.text("rivals IS NOT NULL"),
        postgresql_where=sa.text("rivals IS NOT NULL"),
    )
    op.create_table(
        "rejections",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("gate", TEXT, nullable=False),
        sa.Column("status", sa.BigInteger(), nullable=False),
        sa.Column("detail", TEXT, nullable=False),
        sa.Column("cause", TEXT, nullable=True),
        sa.Column("address", TEXT, nullable=False),
        sa.Column("admitted_at", sa.Double(), nullable=True),
        sa.Column("can_verify", sa.Boolean(), nullable=False),
        sa.Column("kept_bytes", sa.BigInteger(), nullable=False),
        sa.Column("method", TEXT, nullable=False),
        sa.Column("scheme", TEXT, nullable=False),
        sa.Column("peer", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("headers", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("rejections_by_source", "rejections", ["source", "gate", "id", "kept_bytes"])
    op.create_index("rejections_by_time", "rejections", ["received_at"])
    op.create_table(
        "renames",
        sa.Column("source", TEXT, nullable=False),
        sa.Column("original", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("source"),
    )
    op.create_table(
        "run_parts",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("stage", sa.BigInteger(), nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("account", TEXT, nullable=True),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("cursor", TEXT, nullable=True),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.Column("listed", sa.BigInteger(), nullable=False),
        sa.Column("matched", sa.BigInteger(), nullable=False),
        sa.Column("deferred", sa.BigInteger(), nullable=False),
        sa.Column("problem", TEXT, nullable=True),
        sa.Column("totals", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("run_parts_in_order", "run_parts", ["run_id", "stage", "id"])
    op.create_table(
        "run_slips",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("topic", TEXT, nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("run_slips_in_order", "run_slips", ["run_id", "topic", "rank", "id"])
    op.create_table(
        "runs",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("day", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("task_id", sa.BigInteger(), nullable=False),
        sa.Column("asked_since", sa.Double(), nullable=True),
        sa.Column("asked_until", sa.Double(), nullable=True),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("problem", TEXT, nullable=True),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("origin", sa.Double(), nullable=True),
        sa.Column("since", sa.Double(), nullable=True),
        sa.Column("objects_since", sa.Double(), nullable=True),
        sa.Column("until", sa.Double(), nullable=True),
        sa.Column("covered_until", sa.Double(), nullable=True),
        sa.Column("scope", sa.JSON(), nullable=False),
        sa.Column("gaps", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("found", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("runs_by_day", "runs", ["source", "day"])
    op.create_table(
        "seals",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "source"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sessions",
        sa.Column("secret_hash", TEXT, nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=True),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("secret_hash"),
    )
    op.create_index(op.f("sessions_by_expires_at"), "sessions", ["expires_at"])
    op.create_index(op.f("sessions_by_user_id"), "sessions", ["user_id"])
    op.create_table(
        "sign_offs",
        sa.Column("source", TEXT, nullable=False),
        sa.Column("day", TEXT, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("note", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("source", "day"),
    )
    op.create_table(
        "steps",
        sa.Column("event_pk", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("lease_until", sa.Double(), nullable=True),
        sa.Column("worker", TEXT, nullable=True),
        sa.Column("token", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mutex", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("crashes", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cause", TEXT, server_default="", nullable=False),
        sa.PrimaryKeyConstraint("event_pk", "name"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "steps_running",
        "steps",
        ["lease_until"],
        sqlite_where=sa.text("lease_until IS NOT NULL"),
        postgresql_where=sa.text("lease_until IS NOT NULL"),
    )
    op.create_index(
        "steps_waiting",
        "steps",
        ["name", "due_at", "event_pk"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "tallies",
        sa.Column("span", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("metric", TEXT, nullable=False),
        sa.Column("start", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("shard", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("span", "metric", "start", "source", "shard"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tasks",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=True),
        sa.Column("arguments", sa.JSON(), nullable=False),
        sa.Column("checkpoint", sa.JSON(), nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("token", sa.BigInteger(), nullable=False),
        sa.Column("error", TEXT, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key", name=op.f("tasks_unique_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "tasks_open",
        "tasks",
        ["kind", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "terms",
        sa.Column("segment", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("term", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("event_pk", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("segment", "term", "event_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tokens",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("secret_hash", TEXT, nullable=False),
        sa.Column("created_by", TEXT, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.Column("used_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("secret_hash", name=op.f("tokens_unique_secret_hash")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "users",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("email", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("password_hash", TEXT, nullable=True),
        sa.Column("identity", TEXT, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("signed_in_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("email", name=op.f("users_unique_email")),
        sa.UniqueConstraint("identity", name=op.f("users_unique_identity")),
        sqlite_autoincrement=True,
    )


def _make_the_audit_log_append_only() -> None:
    if op.get_bind().dialect.name == "sqlite":
        refuse = f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
    else:
        op.execute(
            f"""CREATE OR REPLACE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$"""
        )
        refuse = "EXECUTE FUNCTION refuse_audit_change()"
    for change, when in (("delete", "true"), ("update", _MORE_THAN_ERASURE)):
        op.execute(
            f"""CREATE TRIGGER audit_log_no_{change} BEFORE {change} ON audit_log
            FOR EACH ROW WHEN ({when}) {refuse}"""
        )
