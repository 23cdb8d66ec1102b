"""Masks what a page shows about one event or record, unless the viewer has revealed it."""

from typing import Any

from hookkeeper import masking
from hookkeeper.settings import current_settings


class Veil:
    def __init__(self, *payloads: Any, lifted: bool = False) -> None:
        self.lifted = lifted
        self._extra = current_settings().dashboard.mask
        self._known = set() if lifted else masking.personal_values(list(payloads), self._extra)

    def text(self, text: str | None) -> str:
        """Also hides the payloads' names and addresses, which an error may quote."""
        return (text or "") if self.lifted else masking.mask_text(text or "", self._known)

    def data(self, value: Any) -> Any:
        return value if self.lifted else masking.mask_payload(value, self._extra)
