import html
import re
from urllib.parse import urlencode

from hookkeeper import PermanentError
from tests.support import access

FIELDS = [
    r'"id":"in_\u0000","status":"\ud83d","name":"\ud83d x","\ud83d":"\u0000","currency":"\ud83d"',
    f'"id":"in_1","amount":{"9" * 30},"currency":"eur"',
    f'"id":"in_2","amount":{"9" * 5000},"n":1e999',
    f'"id":"in_3","text":"{"a" * 5_000_000}"',
    f'"id":"in_4","deep":{"[" * 900}{"]" * 900}',
]
EVENT = '{"id":"evt_%d","livemode":true,"type":"invoice.paid","created":1,"data":{"object":{%s}}}'


def test_no_authentic_event_breaks_a_page_or_a_reply(make_sandbox):
    site = make_sandbox(sources={name: {"provider": name} for name in ("stripe", "github")})

    @site.handler("stripe", "*")
    def refuse(event, ctx):
        raise PermanentError("No \0 \ud83d.")

    odd = [EVENT % (n, f'"object":"invoice",{fields}') for n, fields in enumerate(FIELDS)]
    for body in [*odd, "", "{", "[1]", "5", "null"]:
        assert site.send("stripe", body.encode()).status_code == 200
    form = urlencode({"payload": '{"zen": "From a form"}'}).encode()
    site.send("github", form, headers={"Content-Type": "application/x-www-form-urlencoded"})
    site.drain()
    page, api = access.signed_in(site, "viewer"), access.api(site, "viewer")
    pks = [item["id"] for item in api.get("/api/v1/events").json()["items"]]

    events = "".join(page.get(f"/events/{pk}").raise_for_status().text for pk in pks)
    linked = set(map(html.unescape, re.findall('href="(/(?:records|dead-letters)/.*?)"', events)))
    lists = ["/", "/events", "/events?q=amount:1", "/events/export", "/records", "/dead-letters"]
    replies = [page.get(path) for path in [*linked, *lists]]
    replies += [api.get(f"/api/v1/events/{pk}") for pk in pks]

    assert len(pks) == 11
    assert "From a form" in events
    assert [reply.url for reply in replies if reply.status_code != 200] == []
