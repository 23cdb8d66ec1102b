"""Judges one request to a source, as it arrives or when an admin verifies it again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from hookkeeper.processing import admission
from hookkeeper.providers import Headers, Refusal, Reply, Request
from hookkeeper.settings import Settings, Source
from hookkeeper.settings.receiver import Network
from hookkeeper.store.inbox import Arrival


@dataclass(slots=True)
class Delivery:
    """A request as it reached this server."""

    method: str
    scheme: str
    target: str
    """The path and the query, as received."""
    headers: Headers
    peer: str
    body: bytes | None = None
    """None unless all of it was read."""


def judge(
    settings: Settings, source: Source, delivery: Delivery, now: float
) -> tuple[Reply, list[Arrival]]:
    """Return the answer to give once the arrivals are committed, or raise Refusal."""
    if source.allowed_ips:
        _check_address(settings, source, delivery)
    sender, request = source.sender, as_sent(settings, source, delivery)
    if reply := sender.probe(request):
        return reply, []
    if request.method not in sender.methods:
        allowed = (("allow", ", ".join(sender.methods)),)
        return Reply(405, b"Send webhooks with POST.\n", headers=allowed), []
    secret, headers = sender.verify(request, now), request.headers
    arrivals: list[Arrival] = []
    for body in sender.split(request):
        payload = admission.parse(source, body, headers)
        if reply := sender.handshake(request, payload, secret):
            return reply, []
        arrival = admission.admit(source, body, headers, payload, now, secret=secret)
        if arrivals:
            arrival.headers = arrivals[0].headers  # One copy serves a batch of thousands.
        arrivals.append(arrival)
    return sender.acknowledgement(request), arrivals


def as_sent(settings: Settings, source: Source, delivery: Delivery) -> Request:
    """Return the request with the URL that the sender called."""
    if source.public_url:
        _, mark, query = delivery.target.partition("?")
        url = source.public_url + mark + query
    elif settings.public_url:
        url = settings.public_url.rstrip("/") + delivery.target
    else:
        proxies = settings.receiver.trusted_proxies
        forwarded = bool(proxies) and _is_in(delivery.peer, proxies)
        url = origin(delivery, believe_forwarded=forwarded) + delivery.target
    return Request(delivery.method, url, delivery.headers, delivery.body or b"")


def origin(delivery: Delivery, *, believe_forwarded: bool) -> str:
    scheme, host = delivery.scheme, delivery.headers.get("host", "")
    if believe_forwarded:
        scheme = delivery.headers.get("x-forwarded-proto", scheme).partition(",")[0].strip()
        host = delivery.headers.get("x-forwarded-host", host).partition(",")[0].strip()
    return f"{scheme}://{host}"


def client_address(settings: Settings, delivery: Delivery) -> str:
    """Walk back through our own proxies. Whatever stands before the first stranger is hearsay."""
    hops = [hop for hop in delivery.headers.get("x-forwarded-for", "").split(",") if hop.strip()]
    address = delivery.peer
    while hops and _is_in(address, settings.receiver.trusted_proxies):
        address = hops.pop().strip()
    return str(_parse_address(address[:64]) or "unknown")


def _check_address(settings: Settings, source: Source, delivery: Delivery) -> None:
    address = client_address(settings, delivery)
    if not _is_in(address, source.allowed_ips):
        raise Refusal("address", f"The address {address} is not among allowed_ips.", 403)


def _is_in(text: str, networks: Sequence[Network]) -> bool:
    address = _parse_address(text[:64])
    return address is not None and any(address in network for network in networks)


@lru_cache(maxsize=1024)
def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    """Some proxies add the port, and a dual-stack socket writes IPv4 as IPv6."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
