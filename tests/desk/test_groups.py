import pytest

from hookkeeper import PermanentError, clock
from hookkeeper.operations import triage
from tests.support import access
from tests.support.events import paid


@pytest.fixture
def errors(sandbox):
    """What each of two handlers raises. The first event has failed in `crm` alone."""
    raised = {"crm": PermanentError("It is retired.")}
    for name in ("crm", "fulfil"):

        @sandbox.handler("stripe", "invoice.paid", name=name)
        def handle(event, ctx, name=name):
            if name in raised:
                raise raised[name]

    deliver(sandbox, 1)
    return raised


@pytest.fixture
def api(sandbox):
    return access.api(sandbox, "operator")


def deliver(sandbox, number):
    sandbox.advance(1)
    sandbox.send("stripe", paid(number))
    sandbox.drain()


def groups(api):
    return {group["step"]: group for group in api.get("/api/v1/failure-groups").json()["items"]}


def counts(api):
    return {step: group["count"] for step, group in groups(api).items()}


def set_state(api, step, state):
    path = f"/api/v1/failure-groups/{groups(api)[step]['id']}"
    api.patch(path, json={"state": state}).raise_for_status()


def preview_discard(api, step):
    body = {"action": "discard", "filter": {"cause": groups(api)[step]["id"]}}
    return api.post("/api/v1/bulk", json=body).json()


@pytest.mark.parametrize("error", [ConnectionError(), PermanentError("It is out of stock.")])
def test_a_known_failure_does_not_hide_a_new_one(sandbox, errors, api, error):
    errors["fulfil"] = error
    deliver(sandbox, 2)
    assert counts(api) == {"crm": 1, "fulfil": 1}

    set_state(api, "fulfil", "acknowledged")
    assert counts(api) == {"crm": 2}


def test_a_failure_that_comes_back_counts_as_new(sandbox, errors, api):
    set_state(api, "crm", "resolved")
    sandbox.act("discard", "evt_1")
    old = errors.pop("crm")
    errors["fulfil"] = ConnectionError()
    deliver(sandbox, 2)

    errors["crm"] = old
    deliver(sandbox, 3)

    assert counts(api) == {"crm": 1, "fulfil": 1}


def test_discarding_a_group_leaves_events_that_have_another_unfinished_step(sandbox, errors, api):
    errors["fulfil"] = ConnectionError()
    deliver(sandbox, 2)

    crm, fulfil = preview_discard(api, "crm"), preview_discard(api, "fulfil")

    assert (crm["total"], fulfil["total"]) == (1, 0)
    assert fulfil["breakdown"]["left_out"] == {"with another unfinished step": 1}


def test_an_acknowledged_group_reopens_only_if_it_had_emptied(sandbox, errors, api):
    def state_after_a_quiet_hour(number):
        sandbox.advance(3600)
        with sandbox.app.app_context():
            triage.resolve_emptied(sandbox.settings, clock.now())
        deliver(sandbox, number)
        return groups(api)["crm"]["state"]

    set_state(api, "crm", "acknowledged")
    assert state_after_a_quiet_hour(2) == "acknowledged"

    for event_id in ("evt_1", "evt_2"):
        sandbox.act("discard", event_id)
    assert state_after_a_quiet_hour(3) == "open"


def test_a_dead_events_page_blames_the_step_that_is_dead(sandbox, errors):
    errors["fulfil"] = ConnectionError()
    deliver(sandbox, 2)

    page = access.signed_in(sandbox).get(f"/events/{sandbox.event('evt_2').id}").text

    assert ("crm failed: It is retired." in page, "fulfil failed:" in page) == (True, False)
