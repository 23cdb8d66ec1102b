from tests.docs.examples import examples, type_in
from tests.support.installation import eventually

PAGE = "docs/tutorial.md"
LEDGER = "SELECT reference, amount FROM ledger_entries ORDER BY id"


def test_the_tutorial_works_without_a_stripe_account(install, monkeypatch):
    """The test of packaging covers the install."""
    _install, init, start, send_twice, send_another, replay, *_stripe = examples(PAGE, "sh")
    site = install()
    config, handlers = site.folder / "hookkeeper.toml", site.folder / "webhook_handlers.py"
    config.unlink()

    export, serve = start.splitlines()
    assert export in type_in(site, init)
    assert "already exists" in site.run("init").stderr
    config.write_text(f'public_url = "{site.url}"\nworkers = 1\n{config.read_text()}')
    monkeypatch.setenv(*export.removeprefix("export ").split("="))
    assert serve == "hookkeeper serve"
    site.start()

    type_in(site, send_twice.partition("activate\n")[2])
    eventually(lambda: site.state("evt_first") == "done")
    assert site.query(LEDGER) == [("in_evt_first", 2500)]

    [broken] = examples(PAGE, "python")
    site.stop()
    handlers.write_text(broken)
    site.start()
    type_in(site, send_another)
    eventually(lambda: site.state("evt_second") == "dead")

    site.stop()  # With no worker, the replay runs the mended handler itself.
    handlers.write_text("\n".join(line for line in broken.splitlines() if "raise" not in line))
    assert "Now: 2 done." in type_in(site, replay)
    assert site.query(LEDGER) == [("in_evt_first", 2500), ("in_evt_second", 2500)]
