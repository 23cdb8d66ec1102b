"""Fuzzes the header, signature, time and body parsers. Not part of the test suite.

pip install atheris
python -m tests.providers.fuzz -max_total_time=600 -timeout=5
"""

import sys
from contextlib import suppress
from dataclasses import replace

import atheris

with atheris.instrument_imports(include=["hookkeeper.providers"]):
    from hookkeeper.providers import Refusal, money, times
    from tests.providers.support import NOW, SENDERS, delivery, sender

    DELIVERIES = [(sender(name), delivery(sender(name))) for name in SENDERS]


def spliced(data, original):
    """Most inputs stay close to a real one, and so get past its first checks."""
    start = data.ConsumeIntInRange(0, len(original))
    end = data.ConsumeIntInRange(start, len(original))
    return original[:start] + data.ConsumeBytes(data.ConsumeIntInRange(0, 200)) + original[end:]


def exercise(raw):
    data = atheris.FuzzedDataProvider(raw)
    provider, request = data.PickValueInList(DELIVERIES)
    part = data.PickValueInList(["url", "body", "body", "text", *request.headers])
    if part == "text":
        text = data.ConsumeUnicode(60)
        for at in (times.read_time(text), times.read_signed_time(text, "rfc3339")):
            assert at is None or times.write_time(at, "rfc3339")
        money.from_decimal(text, "USD"), money.from_minor_units(text, "USD", {})
        return
    if part == "body":
        request = replace(request, body=spliced(data, request.body))
    elif part == "url":
        request = replace(request, url=spliced(data, request.url.encode()).decode("latin-1"))
    else:
        value = spliced(data, request.headers[part].encode()).decode("latin-1")
        request = replace(request, headers={**request.headers, part: value})
    with suppress(Refusal):
        provider.probe(replace(request, method="GET"))
    with suppress(Refusal):
        provider.verify(request, NOW)
    provider.acknowledgement(request)
    for body in provider.split(request):
        payload = None
        with suppress(ValueError):
            payload = provider.parse(body, request.headers)
        provider.handshake(request, payload, 0)
        provider.identify(payload, request.headers, body)
        provider.snapshot(payload, request.headers)
        provider.seal(payload, request.headers, body)


if __name__ == "__main__":
    atheris.Setup(sys.argv, exercise)
    atheris.Fuzz()
