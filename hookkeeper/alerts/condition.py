from dataclasses import dataclass

from hookkeeper.settings.alerts import Kind


@dataclass(frozen=True)
class Condition:
    """Something that is wrong now. Its kind and subject identify it from check to check."""

    kind: Kind
    subject: str
    title: str
    detail: str
    path: str
    owner: str | None = None
    after: float = 0
    """How long it must last before it fires."""


def spell(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)} {unit}"
    return f"{int(seconds)} seconds"
