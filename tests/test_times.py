from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.times import describe_range, parse_range, parse_time

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "typed",
    [
        *("2026-03-02 09:00", " 2026-3-2  9:00 ", "2026/03/02 09:00:00", "2026-03-02t09:00"),
        *("2026-03-02T08:00Z", "2026-03-02 08:00 UTC", "2026-03-02 03:00 -05:00"),
        "2026-03-02T09:00:00.000+0100",
    ],
)
def test_a_time_is_read_as_people_type_it(typed):
    assert parse_time(typed, BERLIN) == datetime(2026, 3, 2, 9, tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(("typed", "seconds"), [("2h", 7200), ("90 mins ago", 5400), ("1D", 86400)])
def test_a_duration_counts_back_from_now(typed, seconds):
    assert parse_time(typed, BERLIN) == pytest.approx(clock.now() - seconds, abs=30)


def test_a_date_alone_covers_its_whole_day_even_when_the_clocks_change():
    since, until = parse_range("2026-03-29", "2026-03-29", BERLIN)

    assert describe_range(since, until, BERLIN) == (
        "from 2026-03-29 00:00:00+01:00 to 2026-03-30 00:00:00+02:00 (Europe/Berlin)"
    )


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        ("01/02/2026", None, "Cannot read"),
        ("2026-02-30", None, "Cannot read"),
        ("0001-01-01", None, "Cannot read"),
        (None, "9999-12-31 23:59-12:00", "Cannot read"),
        ("2026-10-25 02:30", None, "ambiguous"),
        ("2026-03-29 02:30", None, "ambiguous"),
        ("1h", "2h", "ends before it starts"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(start, end, cause):
    with pytest.raises(UserError, match=cause):
        parse_range(start, end, BERLIN)
