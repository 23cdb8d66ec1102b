import socket

import pytest

from tests.ops.support import LEDGER, has_ended
from tests.support.events import paid
from tests.support.installation import eventually


def test_a_delivery_is_stored_handled_and_recorded_once(install, setup):
    site = install(handlers=LEDGER, **setup)
    site.start()

    assert [site.send("stripe", paid(1)).status_code for _ in range(3)] == [200] * 3

    eventually(lambda: site.state("evt_1") == "done")
    assert site.query("SELECT reference, amount FROM ledger_entries") == [("in_1", 100)]
    assert site.query("SELECT object_id, status FROM records") == [("in_1", "paid")]
    assert site.query("SELECT count FROM duplicates") == [(2,)]
    assert site.stop() == [0]


def test_every_role_that_dies_is_started_again(install, setup):
    site = install(handlers=LEDGER, **setup)
    serve = site.start()
    roles = eventually(lambda: site.query("SELECT 1 FROM processes")[3:] and serve.children())

    for role in roles:
        role.kill()

    eventually(lambda: len(set(serve.children()) - set(roles)) == len(roles))
    assert site.send("stripe", paid(1)).status_code == 200
    eventually(lambda: site.state("evt_1") == "done")


def test_nothing_outlives_a_supervisor_that_was_killed(install):
    site = install()
    serve = site.start()
    descendants = serve.children(recursive=True)

    serve.kill()

    eventually(lambda: all(map(has_ended, descendants)))


@pytest.mark.parametrize(
    ("handlers", "expected"),
    [
        ("import stripe_sdk", ["Traceback", 'shop.py", line 1', "No module named 'stripe_sdk'"]),
        (
            LEDGER.replace('"stripe"', '"strype"'),
            ["shop.fulfil", "'strype', which is not configured"],
        ),
    ],
)
def test_handlers_that_cannot_work_stop_start_up(install, handlers, expected):
    run = install(handlers=handlers).run("worker", timeout=60)

    assert run.returncode == 2
    assert all(text in run.stderr for text in expected), run.stderr


def test_a_port_in_use_stops_start_up_with_one_line(install):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = install().run("web", "--bind", f"127.0.0.1:{taken.getsockname()[1]}", timeout=60)

    assert run.returncode == 2
    assert run.stderr.startswith("Error: Cannot listen on 127.0.0.1")
    assert run.stderr.count("\n") == 1
