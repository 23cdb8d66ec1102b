class PermanentError(Exception):
    """Raised by a handler when no retry can help. The event becomes a dead letter."""


class UserError(Exception):
    """Something a person can put right. Commands show the message without a traceback."""
