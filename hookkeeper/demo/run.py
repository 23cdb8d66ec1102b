"""Starts the real product beside the simulated shop and Stripe, and keeps them trading."""

import base64
import secrets
import signal
import tempfile
import time
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path

import click

from hookkeeper.demo.courier import Courier
from hookkeeper.demo.installation import Api, Installation
from hookkeeper.demo.servers import Redis, ServerError, free_port
from hookkeeper.demo.shop import Shop
from hookkeeper.demo.story import SOURCE, Story
from hookkeeper.demo.stripe_double import StripeDouble

EMAIL = "demo@example.com"
SECONDS_BETWEEN_SALES = 4

_WELCOME = """
  Dashboard  {url}/
  Email      {email}
  Password   {password}
"""
_TOUR = """
Things to try:
  Read why the receipts failed, and replay them    {url}/dead-letters
  See what Stripe has that the shop does not       {url}/reconciliation
  Find an order, and what it caused                {url}/events?q=order-1001

Sales go on until you press Ctrl-C, which deletes everything."""


def run(port: int, rq: bool) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, _interrupt)
    click.echo("Starting Hookkeeper beside a simulated shop and a simulated Stripe.")
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        Demo(cleanup, port, rq).play()


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C through `make` can arrive twice.
    raise KeyboardInterrupt


class Demo:
    def __init__(self, cleanup: ExitStack, port: int, rq: bool) -> None:
        enter = cleanup.enter_context
        redis = f'redis_url = "{enter(Redis()).url}"\n' if rq else ""
        folder = Path(enter(tempfile.TemporaryDirectory(prefix="hookkeeper-demo-")))
        stripe, shop = enter(StripeDouble()), enter(Shop(folder))
        env = {
            "DEMO_WEBHOOK_SECRET": _secret(),
            "DEMO_STRIPE_KEY": stripe.api_key,
            "DEMO_STRIPE_URL": stripe.url,
            "DEMO_SHOP_DATABASE_URL": shop.database_url,
            "DEMO_SHOP_URL": shop.url,
            "DEMO_SHOP_SECRET": _secret(),
        }
        configuration = files("hookkeeper.demo").joinpath("hookkeeper.toml").read_text("utf-8")
        installation = Installation(folder, redis + configuration, env)
        self.password = secrets.token_urlsafe(12)
        add_user = ["users", "add", EMAIL, "--role", "admin", "--password-stdin"]
        installation.run(*add_user, stdin=self.password)

        self.server = installation.role("serve")
        self.server.port = free_port(preferred=port)
        endpoint = f"{self.server.url}/hooks/{SOURCE}"
        stripe.add_endpoint(endpoint)
        enter(self.server)
        api = enter(Api(self.server.url, installation.token))
        courier = enter(Courier(endpoint, env["DEMO_WEBHOOK_SECRET"]))
        self.story = Story(stripe, shop, courier, api, installation)

    def play(self) -> None:
        click.echo(_WELCOME.format(url=self.server.url, email=EMAIL, password=self.password))
        for scene in self.story.opening():
            click.echo(f"- {scene}")
        click.echo(_TOUR.format(url=self.server.url))
        while self.server.is_running:
            self.story.carry_on()
            time.sleep(SECONDS_BETWEEN_SALES)
        raise ServerError(f"Hookkeeper stopped:\n{self.server.log()[-4000:]}")


def _secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
