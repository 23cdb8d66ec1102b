"""Masks what has a telltale form in free text: emails, secrets, numbers and labelled values."""

import re

from hookkeeper.masking.fields import is_personal

MASK = "•••"
PROVIDERS_ID = re.compile(r"[a-z]{2,8}_\w+")
EMAIL = re.compile(r"(?<![\w.+%'-])[\w.+%'-]{1,128}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_SECRET_OR_NUMBER = re.compile(
    r"""(?<!\w)(?:  # None starts within a word, and saying so once is three times as quick.
        [a-z]{2,8}+_\w{1,99}_secret_\w+ | (?:[sr]k_(?:live|test)|whsec|gh[pousr])_[\w+/=]+
      | xox[a-z]-[\w-]+ | (?<=Bearer\ )[\w.~+/=-]{8,} | (?<=://)[^\s/@:]{0,99}:[^\s/@]{1,199}(?=@)
      | [A-Z]{2}\d\d(?:\ ?[A-Z0-9]{4}){3,7}(?:\ ?[A-Z0-9]{1,3})?\b
      | (?<![\w:])\+\d(?:[ ().-]{0,2}\d){7,14}\b | (?<![\w.-])\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b
      | (?<=:)(?: (?:(?<=whatsapp:)|(?<=tel:)|(?<=sms:)|(?<=sip:))\+?\d{7,15}\b
                | \d{4}:\d\d?/\d{4}\b )  # Adyen's last four digits and expiry date.
      | (?<=\[parameters:\ ).+(?=\]) | (?<=Failing\ row\ contains\ ).+)""",
    re.VERBOSE,
)
# With the digit before the look back, the search skips to the next digit by itself.
_CARD = re.compile(r"[2-6](?<![\w.-].)\d{3}(?:[ -]?\d){11,12}(?![\w-])")
_LABEL = re.compile(
    r"""(?<![\w-])([A-Za-z][\w-]{0,40})(?:\\?["']\s?:\s?|\)?=|:\ (?=\\?["']))(?!=)"""
)
_LABELLED_VALUE = re.compile(
    r"""\\?"[^"\n]*"?|'[^'\n]*'?|\{[^}]*\}?|\[[^\]]*\]?|\([^)\n]*\)?|[^\s,&;)}\]"']+"""
)


def mask_by_form(text: str) -> str:
    if ":" in text or "=" in text:
        text = _masked_labels(text)
    text = _SECRET_OR_NUMBER.sub(MASK, text)
    if "@" in text or "%40" in text:
        text = EMAIL.sub(_masked_email, text)
    return _CARD.sub(_masked_card, text)


def _masked_card(match: re.Match[str]) -> str:
    return MASK if _passes_luhn(match[0]) else match[0]


def _masked_email(match: re.Match[str]) -> str:
    start = len(match[0]) - len(match[0].lstrip("'")) + 1
    return f"{match[0][:start]}{MASK}@{MASK}"


def _masked_labels(text: str) -> str:
    """Mask the value in `"name": "…"` or `token=…`."""
    parts, done = [], 0
    for label in _LABEL.finditer(text):
        if label.start() < done or not is_personal((label[1],), ()):
            continue
        if value := _LABELLED_VALUE.match(text, label.end()):
            parts += [text[done : label.end()], MASK]
            done = value.end()
    return "".join([*parts, text[done:]])


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
