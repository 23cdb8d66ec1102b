"""Make the audit log append-only"""

from alembic import op

revision = "0002"
down_revision = "0001"

_REFUSAL = "'The audit log is append-only.'"
_KEPT = ("id", "at", "actor", "action", "target", "event_pk")
# A reason that someone typed can name a customer, so erasing that customer may blank it.
_MORE_THAN_ERASURE = f"""NEW.detail IS DISTINCT FROM '[erased]'
    OR {" OR ".join(f"NEW.{name} IS DISTINCT FROM OLD.{name}" for name in _KEPT)}"""


def upgrade() -> None:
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
