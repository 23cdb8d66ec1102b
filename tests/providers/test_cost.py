"""No request makes a sender repeat one large part of it for each of many small ones."""

import json

import pytest

from hookkeeper.providers import signature_base
from tests.providers.support import NOW, URL, delivery, post, refusal, sender


def test_adyens_unsigned_envelope_is_not_copied_into_every_item():
    [item] = json.loads(delivery(sender("adyen")).body)["notificationItems"]
    request = post({"live": "x" * 100_000, "notificationItems": [item] * 100})

    assert sender("adyen").verify(request, NOW) == 0
    assert sum(map(len, sender("adyen").split(request))) < len(request.body)


def test_a_meta_batch_whose_envelope_dwarfs_its_events_stays_whole():
    request = post({"object": "x" * 100_000, "entry": [{"id": n} for n in range(1000)]})

    assert len(sender("meta").split(request)) == 1
    with pytest.raises(ValueError, match="too large to repeat"):
        sender("meta").parse(request.body, {})


def test_a_query_is_read_once_however_many_of_its_fields_a_signature_names(monkeypatch):
    reads, read = [], signature_base.form_pairs
    monkeypatch.setattr(signature_base, "form_pairs", lambda q: reads.append(q) or read(q))
    names = [f"field{number}" for number in range(100)]
    components = " ".join(f'"@query-param";name="{name}"' for name in names)
    headers = {"signature-input": f"sig=({components})", "signature": "sig=:AAAA:"}

    request = post({}, headers, f"{URL}?{'&'.join(names)}")
    assert refusal(sender("rfc9421"), request).gate == "signature"
    assert len(reads) == 1
