"""An application that events are forwarded to: `python -m benchmarks.destination PORT DELAY`."""

import asyncio
import sys

import msgspec
import uvloop
from aiohttp import web

from benchmarks import work


class Event(msgspec.Struct):
    id: str


def serve(port: int, delay: float) -> None:
    async def receive(request: web.Request) -> web.Response:
        event = msgspec.json.decode(await request.read(), type=Event)
        await asyncio.sleep(delay)
        work.write_note(event.id)
        return web.Response()

    app = web.Application()
    app.router.add_post("/", receive)
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]))
