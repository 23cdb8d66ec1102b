from flask import Blueprint

from hookkeeper.dashboard.api.base import Reply, endpoint
from hookkeeper.store import counters

blueprint = Blueprint("stats", __name__)


class Stats(Reply):
    events: dict[str, int]
    duplicates: int
    rejected: int


@blueprint.get("/stats")
@endpoint("viewer")
def get_stats() -> Stats:
    """Count the events in each state, and all duplicates and rejections."""
    return Stats(
        events=counters.by_state(),
        duplicates=counters.total("duplicates"),
        rejected=counters.total("rejected"),
    )
