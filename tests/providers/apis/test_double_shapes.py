"""Checks the doubles against the providers' own libraries."""

from tests.doubles.listing import iso
from tests.doubles.rest import PaddleDouble, SquareDouble


def test_paddles_own_library_reads_the_double():
    from paddle_billing import Client, Options

    class Local:
        def __init__(self, url):
            self.base_url = url

    with PaddleDouble() as double:
        double.page_cap = 2
        made = [double.add_event()["event_id"] for _ in range(3)]
        client = Client(double.api_key, options=Options(Local(double.url)))

        assert [event.event_id for event in client.events.list()] == made


def test_squares_own_library_reads_the_double():
    from square import Square

    with SquareDouble() as double:
        made = [double.add_event()["event_id"] for _ in range(3)]
        client = Square(token=double.api_key, base_url=double.url)
        query = {"filter": {"created_at": {"start_at": iso(1)}}}

        page = client.events.search_events(limit=2, query=query)

    assert [event.event_id for event in page.events] == made[:2]
    assert page.cursor
    assert [part.model_extra for part in (page, page.events[0], page.events[0].data)] == [{}] * 3
