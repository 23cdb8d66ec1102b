"""Times the desk's long jobs on odd inputs: exports, searches to the end, and bulk actions.

Pages, workers and the handler all run in this process. Memory is how far it rose during the job.
Each bulk action is on all events, and is cancelled after `--seconds`.
  python -m benchmarks.actions --shapes dead-letters --seconds 300
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from threading import Thread, Timer

import httpx
import psutil

from benchmarks import rig, shapes
from hookkeeper.testing import Sandbox
from tests.support import access

SHAPES = ["dead-letters", "many-sources", "one-object", "megabytes", "largest-bodies"]
EXPORTS = ["events", "records", "ledger", "audit"]
SEARCHES = ["status:none", "object.status:succeeded", "lines.period.start:7", "lines.0:none"]

Job = tuple[str, Callable[[], int]]
"""A name, and a call that returns how many rows or events it dealt with."""


def reading(api: httpx.Client) -> Iterator[Job]:
    def export(path: str, **query: str) -> int:
        with api.stream("GET", f"/api/v1/{path}/csv", params=query) as reply:
            return sum(chunk.count(b"\n") for chunk in reply.raise_for_status().iter_bytes()) - 1

    def first_page(q: str) -> int:
        return len(api.get("/api/v1/events", params={"q": q}).raise_for_status().json()["items"])

    for path in EXPORTS:
        yield f"Export {path}", partial(export, path)
    for q in SEARCHES:
        yield f"{q}, first page", partial(first_page, q)
        yield f"{q}, exported to the end", partial(export, "events", q=q)


def acting(sandbox: Sandbox, api: httpx.Client, action: str, seconds: float) -> Iterator[Job]:
    """The page previews and the API starts, so each way in is timed."""
    person, paths = access.signed_in(sandbox, "operator"), []

    def read(field: str) -> int:
        return api.get(f"/api/v1{paths[-1]}").raise_for_status().json()[field]

    def preview() -> int:
        page = person.post("/bulk", data={"action": action}, follow_redirects=True)
        paths.append(page.raise_for_status().url.path)
        return read("total")

    def count() -> int:
        sandbox.drain()
        return read("total")

    def act() -> int:
        start = {"reason": "To time it.", "skip_superseded": False}
        api.post(f"/api/v1{paths[-1]}/start", json=start).raise_for_status()
        (cancel := Timer(seconds, api.post, [f"/api/v1{paths[-1]}/cancel"])).start()
        sandbox.drain()
        cancel.cancel()
        return read("acted")

    for job in (preview, count, act):
        yield f"{action}: {job.__name__}", job


def timed(name: str, job: Callable[[], int]) -> list[str]:
    me, is_over = psutil.Process(), False
    sizes = [me.memory_info().rss]

    def watch() -> None:
        while not is_over:
            sizes.append(me.memory_info().rss)
            time.sleep(0.02)

    Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    count = job()
    took, is_over = time.perf_counter() - started, True
    return [name, f"{count:,}", f"{took * 1000:,.0f}", f"{(max(sizes) - sizes[0]) / 1e6:.0f}"]


def main() -> None:
    parser = shapes.parser(__doc__, SHAPES)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    for database in options.databases:
        for shape in options.shapes:
            with shapes.filled(database, shape) as sandbox:
                api = access.api(sandbox, "operator")
                jobs = list(reading(api))
                for action in ("replay", "dead-letter", "discard"):
                    jobs += acting(sandbox, api, action, options.seconds)
                rows = [timed(*job) for job in jobs]
            rig.show([f"{database}, {shape}", "Rows or events", "ms", "Memory, MB"], rows)


if __name__ == "__main__":
    main()
