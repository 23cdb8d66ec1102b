"""A parked handler holds nothing that the writer needs, and does not wait for itself."""

import signal
import sys
import threading

import pytest

from hookkeeper.jobs import parking
from hookkeeper.store import database
from hookkeeper.testing import Sandbox


@pytest.fixture
def place(monkeypatch):
    monkeypatch.setattr(parking, "_LONGEST_SECONDS", 1000)
    before = signal.getsignal(signal.SIGURG)
    yield parking.Parking()
    signal.signal(signal.SIGURG, before)


def test_a_handler_that_has_just_got_the_write_lock_is_not_parked_with_it(
    place, closing, monkeypatch
):
    app, asked, order = closing(Sandbox()).app, threading.Event(), []
    flock = database.fcntl.flock

    def write():
        with app.app_context(), place.main_thread_parked():
            asked.set()
            with database.transaction():
                order.append("writer")

    def lock_and_be_interrupted(*arguments):
        monkeypatch.setattr(database.fcntl, "flock", flock)
        flock(*arguments)
        writer.start()
        asked.wait()

    writer = threading.Thread(target=write, daemon=True)
    monkeypatch.setattr(database.fcntl, "flock", lock_and_be_interrupted)
    with app.app_context(), database.transaction():
        order.append("handler")
    writer.join()

    assert order == ["handler", "writer"]


def test_a_second_writer_can_interrupt_the_end_of_a_wait(place):
    interrupted = []

    def interrupt(frame, event, function):
        if event == "c_return" and function.__name__ == "acquire":
            sys.setprofile(None)
            signal.raise_signal(signal.SIGURG)
            interrupted.append(frame.f_code.co_name)

    sys.setprofile(interrupt)
    signal.raise_signal(signal.SIGURG)

    assert interrupted == ["_wait"]
