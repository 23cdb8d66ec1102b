"""Make the audit log append-only"""

from alembic import op

revision = "0002"
down_revision = "0001"

_REFUSAL = "'The audit log is append-only.'"


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"""CREATE TRIGGER audit_log_no_{change} BEFORE {change} ON audit_log
                BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"""
            )
    else:
        op.execute(
            f"""CREATE OR REPLACE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$"""
        )
        op.execute(
            """CREATE TRIGGER audit_log_append_only BEFORE UPDATE OR DELETE ON audit_log
            FOR EACH ROW EXECUTE FUNCTION refuse_audit_change()"""
        )
