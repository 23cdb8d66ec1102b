from hookkeeper import clock
from hookkeeper.store import counters, soundness, sql, trends
from hookkeeper.store.counters import HOUR
from hookkeeper.store.database import transaction


def test_summing_ahead_changes_no_figure_and_keeps_only_a_week(sandbox):
    counted = []

    def check(source):
        starts = trends.WEEK.starts(clock.now())
        ours = [(at, n) for at, name, n in counted if source in (name, "") and at >= starts.start]
        bars = [sum(n for at, n in ours if 0 <= at - start < starts.step) for start in starts]
        assert trends.series(trends.TRAFFIC, starts, source)["received"] == bars
        totals = trends.by_source(trends.TRAFFIC, starts)
        assert (totals["received", source] if source else totals.total()) == sum(bars)
        assert trends.by_source(trends.TRAFFIC, starts, source).total() == sum(bars)

    with sandbox.app.app_context():
        sandbox.advance(HOUR - clock.now() % HOUR + 60)
        for turn, hours in enumerate([1, 1, 1, 1, 2, 30, 3, 130, 9, 200, 5, 0], 1):
            for source, count in (("a", turn), ("b", 100 * turn)):
                with transaction():
                    counters.changes().tallies["received", source] += count
                counted.append((clock.now(), source, count))
            sandbox.advance(hours * HOUR)
            check("a")
            trends.sum_ahead(sandbox.settings, clock.now())
            check("b")
            check("")

        kept = sql.run("SELECT count(DISTINCT start) FROM tallies WHERE span = 14400")
    assert kept == [(trends.WEEK.bars,)]


def test_summing_ahead_leaves_an_unused_database_fit_for_a_restore(sandbox):
    with sandbox.app.app_context():
        trends.sum_ahead(sandbox.settings, clock.now())

        assert soundness.tables_with_data() == []


def test_totals_summed_under_a_clock_that_ran_ahead_are_summed_again(sandbox):
    with sandbox.app.app_context():
        for ahead in (400 * 24 * HOUR, 0):
            with transaction():
                counters.changes().tallies["received", "a"] += 1
            trends.sum_ahead(sandbox.settings, clock.now() + ahead)

        assert trends.by_source(trends.TRAFFIC, trends.WEEK.starts(clock.now())).total() == 2
