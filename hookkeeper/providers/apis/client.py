"""The one HTTP client for providers' APIs: pacing, retries, and keys that stay on their origin."""

import logging
import random
import re
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from hookkeeper.providers.apis.errors import ApiError, Unavailable
from hookkeeper.providers.decoding import decode_json
from hookkeeper.providers.paths import dig

MAX_REPLY_BYTES = 64 * 2**20
_CLOCK_TOLERANCE = 3
_ERROR_CODE = re.compile(r"[A-Za-z]+(_[A-Za-z]+){0,6}")
_HINTS = {
    401: "The API key was refused: it may be wrong, expired or revoked.",
    403: "The API key lacks the permission to read this.",
    429: "The rate limit was reached.",
}

# httpx logs each URL, and some APIs take their key in the query.
logging.getLogger("httpx").setLevel(logging.WARNING)

# Loading the authorities for each source would cost time and memory.
_shared_tls = cache(httpx.create_ssl_context)


@dataclass(frozen=True, slots=True)
class Call:
    url: str
    """A path below the API's base, or a whole URL on its origin."""
    params: Mapping[str, Any] = field(default_factory=dict)
    method: str = "GET"
    json: dict[str, Any] | None = None
    form: Mapping[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Answer:
    response: httpx.Response
    data: Any
    started_at: float
    """When the request began: the answer is at least this new."""


@dataclass(frozen=True, slots=True)
class Patience:
    """How long one call may go on trying. The default suits a handler that is waiting."""

    attempts: int = 3
    throttled_attempts: int = 3
    longest_wait: float = 3
    sleep: Callable[[float], None] = time.sleep


class Client:
    def __init__(
        self,
        base: str,
        *,
        requests_per_second: float | None,
        timeout: float,
        authorize: Callable[[Call], Call],
        inspect: Callable[[Answer], None],
    ) -> None:
        """`inspect` raises for the failures that a provider reports in a way of its own."""
        self.base = httpx.URL(base)
        self.patience = Patience()
        self._interval = 1 / requests_per_second if requests_per_second else 0
        self._next_turn = 0.0
        self._authorize = authorize
        self._inspect = inspect
        # A proxy named in the environment cannot reach this machine's loopback.
        self._http = httpx.Client(
            timeout=timeout,
            headers={"User-Agent": "Hookkeeper"},
            trust_env=not is_loopback(base),
            verify=_shared_tls(),
        )

    def close(self) -> None:
        self._http.close()

    def send(self, call: Call) -> Answer:
        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            wait=_wait,
            stop=self._gives_up,
            sleep=self.patience.sleep,
            reraise=True,
        )
        return retrying(lambda: self.send_once(self._authorize(call)))

    def send_once(self, call: Call) -> Answer:
        """Send the call as it is, with no credentials added and no second try."""
        url = self._locate(call)
        self._wait_for_turn()
        started_at = time.time()
        try:
            with self._http.stream(
                call.method, url, headers=call.headers, json=call.json, data=call.form
            ) as response:
                body = _read(response)
        except (httpx.HTTPError, UnicodeEncodeError) as error:
            raise Unavailable(f"{url.host} did not answer ({type(error).__name__}).") from None
        try:
            data = decode_json(body)
        except ValueError:
            data = None
        answer = Answer(response, data, _on_provider_clock(started_at, response))
        self._inspect(answer)
        if not response.is_success:
            raise failure(answer)
        if data is None:
            raise Unavailable(f"{describe(answer)}, but not with JSON.", response.status_code)
        return answer

    def _locate(self, call: Call) -> httpx.URL:
        relative = call.url.startswith("/")
        try:
            url = httpx.URL(str(self.base).rstrip("/") + call.url if relative else call.url)
        except (httpx.InvalidURL, UnicodeError):
            raise ApiError("The provider gave a link that is not a URL.") from None
        if (url.scheme, url.netloc) != (self.base.scheme, self.base.netloc):
            raise ApiError(f"A link leads away from {self.base.host}, so it was not followed.")
        return url.copy_merge_params(call.params) if call.params else url

    def _wait_for_turn(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next_turn)
        self._next_turn = turn + self._interval
        if turn > now:
            self.patience.sleep(turn - now)

    def _gives_up(self, state: RetryCallState) -> bool:
        patience = self.patience
        throttled = _error(state).status == 429
        attempts = patience.throttled_attempts if throttled else patience.attempts
        return state.attempt_number >= attempts or state.upcoming_sleep > patience.longest_wait


def segment(id: str) -> str:
    """Ids come from payloads, so one must not be able to name another path."""
    if not id.strip("."):
        raise ApiError("An object without an id cannot be fetched.")
    return quote(id, safe="", errors="replace")


def basic(credentials: str) -> str:
    return f"Basic {b64encode(credentials.encode()).decode()}"


def is_loopback(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def describe(answer: Answer) -> str:
    request = answer.response.request
    return f"{request.method} {request.url.path} answered {answer.response.status_code}"


def refusal(answer: Answer) -> ApiError:
    status = answer.response.status_code
    # Providers' messages quote keys and parameters, so only a plain error code is passed on.
    codes = (dig(answer.data, path) for path in ("error.code", "errors.0.code", "name"))
    code = next((c for c in codes if isinstance(c, str) and _ERROR_CODE.fullmatch(c)), None)
    message = f"{describe(answer)}{f' ({code})' if code else ''}. {_HINTS.get(status, '')}"
    return ApiError(message.strip(), status, code, answer.started_at)


def failure(answer: Answer) -> ApiError:
    error = refusal(answer)
    if answer.response.is_server_error or error.status in (408, 409, 429):
        return Unavailable(str(error), error.status, retry_after(answer.response))
    return error


def retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "")
    if (moment := _http_date(value)) is not None:
        return max(moment - time.time(), 0)
    return float(value) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value) else None


def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise ApiError(f"A reply from {response.url.host} is over {MAX_REPLY_BYTES} bytes.")
    return bytes(body)


def _http_date(value: str) -> float | None:
    parts = parsedate_tz(value)
    return mktime_tz(parts) if parts else None


def _on_provider_clock(started_at: float, response: httpx.Response) -> float:
    """A fast clock here would make fetched state look newer than the events that follow it."""
    answered_at = _http_date(response.headers.get("date", ""))
    if answered_at is not None and answered_at < started_at - _CLOCK_TOLERANCE:
        return answered_at - (time.time() - started_at)
    return started_at


def _error(state: RetryCallState) -> Unavailable:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, Unavailable)
    return error


def _wait(state: RetryCallState) -> float:
    asked = _error(state).wait
    if asked is not None:
        return asked
    return min(0.5 * 2.0 ** (state.attempt_number - 1), 8) * random.uniform(0.5, 1)
