"""How a call to a provider fails."""


class ApiError(Exception):
    """The message is for operators. It holds no key and nothing from a payload."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        code: str | None = None,
        started_at: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.started_at = started_at


class Unavailable(ApiError):
    """An outage or a rate limit: the same call may work later."""

    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message, status)
        self.wait = wait


class WrongKey(ApiError):
    """The key works, but for other data than the source receives."""


class Unconfirmed(ApiError):
    """The provider does not show an object, but is known to hide such objects while they exist."""


class Disconnected(Unconfirmed):
    """The key has no access to a connected account, though it works."""


def stops_the_run(error: ApiError) -> bool:
    """Whether every other call to this provider would fail in the same way."""
    unreachable = isinstance(error, Unavailable) and error.status is None
    return unreachable or isinstance(error, WrongKey) or error.status in (401, 429)
