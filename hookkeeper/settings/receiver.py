"""`[receiver]`"""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PlainValidator, PositiveInt

from hookkeeper.settings.section import Seconds, Section

MIB = 1024 * 1024


def _network(value: Any) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(value).strip() if isinstance(value, str) else "", strict=False)
    except ValueError:
        raise ValueError("must be an address or a range, such as 192.0.2.0/24") from None


Network = Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]


class Receiver(Section):
    processes: PositiveInt = 2
    trusted_proxies: list[Network] = Field(default_factory=list)
    """Only these are believed about whom they forward for, and at what URL."""

    # Each web process has these to itself.
    max_connections: PositiveInt = 2048
    max_header_bytes: Annotated[int, Field(ge=1024)] = 64 * 1024
    max_bytes_in_flight: PositiveInt = 128 * MIB
    upload_seconds: Seconds = 60

    # For each source.
    keep_rejections: Annotated[NonNegativeInt, Field(le=10_000)] = 1000
    keep_rejection_bytes: NonNegativeInt = 32 * MIB
    keep_rejection_hours: Seconds = 72
