"""`hookkeeper import`, for a Stripe Connect platform above all."""

import pytest

from hookkeeper.demo.stripe_double import StripeDouble
from tests.reconcile.conftest import DAY, NOW
from tests.support.installation import eventually


@pytest.fixture
def site_for(install):
    def make(double, delivered=(), **keys):
        keys |= {"provider": "stripe", "api_key": double.api_key, "api_base": double.url}
        site = install(sources={"pay": keys | {"reconcile": {"objects": ["charge"]}}})
        if delivered:
            site.start()
            for change in delivered:
                site.send("pay", change.event)
            eventually(lambda: len(owners(site)) == len(delivered))
        return site

    return make


def owners(site):
    return dict(site.query("SELECT object_id, account FROM records"))


def history(stripe, *accounts):
    """Give each account an old charge, and return their owners by id."""
    return {stripe.create("charge", at=NOW - 90 * DAY, account=a).id: a for a in accounts}


def test_the_accounts_that_a_run_lists_are_imported(site_for, stripe):
    heard, unheard = stripe.add_account(), stripe.add_account()
    old, _ = history(stripe, None, heard), history(stripe, unheard)
    new = {account: stripe.create("charge", account=account) for account in (None, heard)}
    site = site_for(stripe, list(new.values()))

    done = site.run("import", "pay")

    assert owners(site) == old | {change.id: account for account, change in new.items()}
    assert done.returncode == 0
    assert 'set `api.accounts = "all"`' in done.stderr


def test_all_accounts_can_be_imported_before_any_delivery(site_for, stripe):
    stripe.add_endpoint("https://a.example/hooks/pay", api_version="2020-08-27")
    old, _ = history(stripe, stripe.add_account(), stripe.add_account()), history(stripe, None)
    site = site_for(stripe, api={"accounts": "all"})

    done = site.run("import", "pay")

    assert (done.returncode, done.stdout, owners(site)) == (0, "charge: 2\n", old)
    assert "The platform's own account is not listed" in done.stderr
    assert stripe.requests[-1].headers.get("stripe-version") == "2020-08-27"


def test_a_disconnected_account_is_named_and_the_others_are_imported(site_for, stripe):
    leaves, stays = stripe.add_account(), stripe.add_account()
    old = history(stripe, stays)
    stripe.disconnect(leaves)
    site = site_for(stripe, accounts=[leaves, stays])

    done = site.run("import", "pay")

    assert (done.returncode, done.stdout, owners(site)) == (3, "charge: 1\n", old)
    assert f"{leaves} is not connected" in done.stderr


def test_another_accounts_key_imports_nothing(site_for, stripe, stranger):
    site = site_for(stranger, [stripe.create("charge") for _ in range(10)])

    done = site.run("import", "pay")

    assert (done.returncode, len(owners(site))) == (3, 10)
    assert "another account" in done.stderr


@pytest.mark.parametrize("age", [DAY, 40 * DAY], ids=["with events", "with none left"])
def test_a_test_key_imports_nothing_into_a_live_source(site_for, closing, age):
    sandbox_account = closing(StripeDouble(livemode=False))
    sandbox_account.create("charge", at=NOW - age)
    sandbox_account.create("refund", at=NOW - age)
    site = site_for(sandbox_account)

    done = site.run("import", "pay", "--type", "charge", "--type", "refund")

    assert (done.returncode, owners(site)) == (3, {})
    assert "for test mode" in done.stderr
