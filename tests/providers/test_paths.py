import pytest

from hookkeeper.providers.layout import finder
from hookkeeper.providers.paths import ABSENT, dig

LINKS = [{"rel": "self", "href": "a"}, {"rel": "next", "href": "b"}]
DATA = {"links": LINKS, "meta": {"none": None}, "data[id]": "from a form"}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (".", DATA),
        ("links.1.href", "b"),
        ("links[rel=next].href", "b"),
        ("*.0.rel", "self"),
        ("data[id]", "from a form"),
        ("meta.none", None),
        ("meta.none.deeper", ABSENT),
        ("links.2.href", ABSENT),
        ("links.href", ABSENT),
        ("links[rel=up].href", ABSENT),
    ],
)
def test_a_path_means_the_same_in_a_delivery_and_in_a_reply(path, value):
    assert dig(DATA, path, ABSENT) == value
    assert finder(path)(DATA, {}) == (None if value is ABSENT else value)
