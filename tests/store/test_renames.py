import pytest

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.store import processes, renames, sql
from hookkeeper.store.database import transaction
from tests.support.events import paid


@pytest.fixture
def used(sandbox):
    """A database with one event of the source `stripe`."""
    sandbox.send("stripe", paid(1))
    with sandbox.app.app_context():
        yield sandbox


def stored_under():
    return sql.run("SELECT source FROM events")[0][0]


def test_nothing_moves_while_a_process_may_still_use_the_old_name(used):
    with transaction():
        processes.beat("elsewhere", "lookout", [], clock.now())
    with pytest.raises(UserError, match="stop every Hookkeeper process"):
        renames.follow({"billing": "stripe"})
    assert stored_under() == "stripe"

    used.advance(processes.SILENT_SECONDS)
    renames.follow({"billing": "stripe"})
    with transaction():
        processes.beat("elsewhere", "lookout", [], clock.now())
    renames.follow({"billing": "stripe"})

    assert stored_under() == "billing"


def test_a_mistyped_previous_name_is_refused(used):
    with pytest.raises(UserError, match=r"no events are stored for strpie\. Did you mean stripe"):
        renames.follow({"billing": "strpie"})

    assert renames.original_names() == {}


def test_a_new_database_takes_the_previous_name_for_its_keys(sandbox):
    with sandbox.app.app_context():
        renames.follow({"billing": "stripe"})

        assert renames.original_names() == {"billing": "stripe"}


def test_a_first_name_can_be_taken_back_but_not_reused(used):
    renames.follow({"billing": "stripe"})
    for sources in ({"billing": None, "stripe": None}, {"stripe": None}):
        with pytest.raises(UserError, match="that source is now billing"):
            renames.follow(sources)

    renames.follow({"stripe": "billing"})
    renames.follow({"stripe": None})

    assert stored_under() == "stripe"
