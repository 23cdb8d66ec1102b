"""What load balancers and monitors ask, without a login."""

from flask import Blueprint
from sqlalchemy.exc import SQLAlchemyError

from hookkeeper import clock
from hookkeeper.store import processes
from hookkeeper.store.database import transaction

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def alive() -> dict[str, str]:
    return {"status": "ok"}


@blueprint.get("/readyz")
def ready() -> tuple[dict[str, str], int]:
    try:
        with transaction():
            processes.start_chore("readiness", int(clock.now()))
    except SQLAlchemyError:
        return {"status": "the database refuses writes"}, 503
    return {"status": "ok"}, 200
