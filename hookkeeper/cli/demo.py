import click


@click.command("demo")
@click.option("--rq", is_flag=True, help="Use RQ workers, on a throwaway Redis.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    default=8000,
    show_default=True,
    help="Where to listen on 127.0.0.1. If it is taken, a free one is used.",
)
def command(rq: bool, port: int) -> None:
    """Run a live sandbox, beside a simulated shop and Stripe."""
    from hookkeeper.demo.run import run

    run(port, rq)
