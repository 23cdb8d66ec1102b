"""Keys of effects. They come from names and the provider's ids, never from row ids."""

from uuid import UUID

from hookkeeper.errors import PermanentError
from hookkeeper.store.effects import EffectKey
from hookkeeper.text import as_key, digest


def effect_key(source: str, action: str, reference: object) -> EffectKey:
    if not (isinstance(action, str) and action):
        raise PermanentError("An effect needs the name of an action.")
    # A missing reference would make every event share one key, and skip all but the first.
    if (
        isinstance(reference, bool)
        or not isinstance(reference, str | int | UUID)
        or reference == ""
    ):
        raise PermanentError(f"The reference of {action} must be an id, not {reference!r}.")
    return EffectKey(source, as_key(action), as_key(str(reference)))


def outside_key(original_source: str, action: str, reference: str) -> str:
    """Return the key that other systems see. A UUID fits every provider's idempotency header."""
    return str(UUID(bytes=digest(original_source, action, reference), version=4))
