"""Makes text from outside fit for any database column, or for a terminal."""

import hashlib
import re

KEY_LENGTH = 255
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str, limit: int = KEY_LENGTH) -> str:
    """Cut to length, and replace what PostgreSQL or UTF-8 cannot hold."""
    if (
        type(text) is str and len(text) <= limit and text.isprintable()
    ):  # msgspec takes no subclass.
        return text
    return _UNSTORABLE.sub("\ufffd", text[:limit])


def printable(text: str) -> str:
    """Replace what could drive a terminal."""
    return "".join(char if char.isprintable() else "\ufffd" for char in text)


def as_key(text: str) -> str:
    """Like `clean`, but different texts stay different."""
    cleaned = clean(text)
    return cleaned if cleaned == text else f"{cleaned[:200]}~{digest(text).hex()}"


def digest(*parts: str) -> bytes:
    """Hash parts so that ("ab", "c") and ("a", "bc") differ. Stored keys depend on this."""
    joined = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.blake2b(joined.encode(errors="surrogatepass"), digest_size=16).digest()


def short_hash(*parts: str) -> int:
    """Return a digest that fits a 64-bit integer column."""
    return int.from_bytes(digest(*parts)[:8], signed=True)
