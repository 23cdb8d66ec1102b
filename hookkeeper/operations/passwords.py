"""Hashes passwords, and limits how fast they can be guessed."""

import math
import unicodedata
from threading import Lock

from werkzeug.security import check_password_hash, generate_password_hash

from hookkeeper.errors import UserError
from hookkeeper.store import guesses
from hookkeeper.store.database import transaction
from hookkeeper.text import clean, digest

SHORTEST, LONGEST = 8, 1000
METHOD = "scrypt:32768:8:3"

WINDOW_SECONDS = 15 * 60
# The wider limits are higher, so that a stranger elsewhere cannot easily lock a user out.
PER_ACCOUNT_AND_ADDRESS, PER_ACCOUNT, PER_ADDRESS = 10, 50, 100

_one_at_a_time = Lock()  # Each hash takes 32 MiB.


class TooManyGuesses(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = math.ceil(seconds)
        super().__init__(f"Too many wrong passwords. Try again in {math.ceil(seconds / 60)} min.")


def hashed(password: str) -> str:
    """Slow on purpose: call it outside a transaction."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise UserError(f"A password has {SHORTEST} to {LONGEST:,} characters.")
    if clean(password, LONGEST) != password or "\n" in password or "\r" in password:
        raise UserError("A password is one line of text.")
    with _one_at_a_time:
        return generate_password_hash(_normal(password), METHOD)


def guess(email: str, address: str, password: str, stored: str | None) -> bool:
    """Check a password. It takes as long, and counts the same, for an account that has none."""
    limits = {
        f"{_key(email)}:{_key(address)}": PER_ACCOUNT_AND_ADDRESS,
        _key(email): PER_ACCOUNT,
        f"from:{_key(address)}": PER_ADDRESS,
    }
    if not (seconds := guesses.wait(limits)):  # A flood of refusals takes no write lock.
        with transaction():
            seconds = guesses.take(limits, WINDOW_SECONDS)
    if seconds:
        raise TooManyGuesses(seconds)
    with _one_at_a_time:
        right = check_password_hash(stored or f"{METHOD}$none$", _normal(password))
    if right:
        with transaction():
            guesses.give_back(limits)
    return right


def forget_guesses(email: str) -> None:
    guesses.forget(_key(email))


def _key(text: str) -> str:
    return digest(text).hex()


def _normal(password: str) -> str:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", clean(password, LONGEST + 1))
