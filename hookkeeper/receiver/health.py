"""What load balancers and monitors ask, without a login."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

from flask import Blueprint, Flask, current_app
from flask.blueprints import BlueprintSetupState

from hookkeeper import logs
from hookkeeper.store import probe

PATHS = ("/healthz", "/readyz")
_PATIENCE_SECONDS = 3
_FRESH_SECONDS = 0.2

blueprint = Blueprint("health", __name__)


class _Readiness:
    """Callers share one probe, so a flood of them takes the write lock a few times a second."""

    def __init__(self, app: Flask) -> None:
        self._app, self._lock = app, Lock()
        self._thread = ThreadPoolExecutor(1, "readiness")
        self._latest: Future[bool] | None = None
        self._started = 0.0

    def check(self) -> bool:
        with self._lock:
            age = time.monotonic() - self._started
            if self._latest is None or (self._latest.done() and age > _FRESH_SECONDS):
                self._latest, self._started = self._thread.submit(self._probe), time.monotonic()
            latest, deadline = self._latest, self._started + _PATIENCE_SECONDS
        try:
            return latest.result(max(0, deadline - time.monotonic()))
        except TimeoutError:
            return False

    def _probe(self) -> bool:
        try:
            with self._app.app_context():
                probe.write_and_undo()
        except Exception as error:
            logs.log.warning("not ready", **logs.blame(error))
            return False
        return True


@blueprint.record_once
def _attach(state: BlueprintSetupState) -> None:
    assert isinstance(state.app, Flask)
    state.app.extensions["readiness"] = _Readiness(state.app)


@blueprint.get("/healthz")
def alive() -> dict[str, str]:
    return {"status": "ok"}


@blueprint.get("/readyz")
def ready() -> tuple[dict[str, str], int]:
    if current_app.extensions["readiness"].check():
        return {"status": "ok"}, 200
    return {"status": "a delivery could not be stored"}, 503
