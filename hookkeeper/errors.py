class PermanentError(Exception):
    """Raised by a handler when no retry can help. The event becomes a dead letter."""


class UserError(Exception):
    """Something a person can put right. Commands show the message without a traceback."""


class Conflict(UserError):
    """What was asked for is not possible in the present state."""


def cause_of(error: Exception) -> str:
    """Return one line, and of a database's error the driver's own, which quotes no statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
