"""Reads RFC 9421's headers and builds the text that a signature covers."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import SplitResult, quote, urlsplit

from hookkeeper.providers.contract import Refusal, Request
from hookkeeper.providers.decoding import form_pairs
from hookkeeper.providers.scheme import wire_bytes

_KEY = r"[a-z*][a-z0-9_.*-]*+"
_STRING = r'"(?:[ !#-\[\]-~]|\\["\\])*+"'
_PARAMETER = rf'; *+({_KEY})(?:=({_STRING}|[^\s;,()"]++))?'
_COMPONENT = rf"{_STRING}(?:{_PARAMETER})*+"
_INPUT = re.compile(
    rf"(?P<label>{_KEY})=\((?P<components>(?: *+{_COMPONENT})*+) *+\)"
    rf"(?P<parameters>(?:{_PARAMETER})*+)[ \t]*+(?:,[ \t]*+|\Z)"
)
_PARAMETERS, _COMPONENTS = re.compile(_PARAMETER), re.compile(_COMPONENT)
_BYTES_MEMBER = re.compile(rf"(?:^|,)[ \t]*+({_KEY})=:([A-Za-z0-9+/=]*+):")
_QUERY_PARAMETER = '"@query-param";name='
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True, slots=True)
class SignatureInput:
    label: str
    components: tuple[str, ...]
    """Each as it is written in the signed text, with its quotes and parameters."""
    parameters: dict[str, str]
    """Values are as written, so strings keep their quotes."""

    def __str__(self) -> str:
        parameters = [f";{k}={v}" if v else f";{k}" for k, v in self.parameters.items()]
        return f"({' '.join(self.components)}){''.join(parameters)}"

    def base(self, request: Request) -> bytes:
        lines = [f"{name}: {_value(name, request)}\n" for name in self.components]
        return wire_bytes(f'{"".join(lines)}"@signature-params": {self}')


def read_inputs(header: str) -> list[SignatureInput]:
    inputs, position = [], 0
    while position < len(header):
        if not (match := _INPUT.match(header, position)):
            raise Refusal("header", "The signature-input header is malformed.")
        parameters = dict(_PARAMETERS.findall(match["parameters"]))
        inputs.append(SignatureInput(match["label"], _components(match["components"]), parameters))
        position = match.end()
    return inputs


def read_byte_members(header: str) -> dict[str, str]:
    """Return the base64 text of each `name=:…:` in Signature or Content-Digest."""
    return dict(_BYTES_MEMBER.findall(header))


@lru_cache(maxsize=16)
def _components(text: str) -> tuple[str, ...]:
    components = tuple(match[0] for match in _COMPONENTS.finditer(text))
    if len(set(components)) != len(components):
        raise Refusal("header", "The signature-input header names a component twice.")
    return components


def _value(component: str, request: Request) -> str:
    if component == '"@method"':
        return request.method
    if component == '"@target-uri"':
        return request.url
    if component.startswith('"@'):
        try:
            return _from_url(component, urlsplit(request.url))
        except ValueError:
            raise Refusal("header", "A signed part of the URL cannot be read.") from None
    if not component.endswith('"') or ";" in component:
        raise Refusal("header", "A signed header has a parameter, such as sf, that is unsupported.")
    if (value := request.headers.get(component[1:-1])) is None:
        raise Refusal("header", "A header that the signature covers is missing.")
    return value.strip(" \t")


def _from_url(component: str, url: SplitResult) -> str:
    path = url.path or "/"
    if component.startswith(_QUERY_PARAMETER):
        name = component.removeprefix(_QUERY_PARAMETER)[1:-1]
        (value,) = _query_fields(url.query).get(name, [])
        return value
    values = {
        '"@authority"': url.netloc.lower().removesuffix(_DEFAULT_PORTS.get(url.scheme, "")),
        '"@scheme"': url.scheme,
        '"@path"': path,
        '"@query"': f"?{url.query}",
        '"@request-target"': f"{path}?{url.query}" if url.query else path,
    }
    if component not in values:
        raise ValueError(component)
    return values[component]


@lru_cache(maxsize=1)
def _query_fields(query: str) -> dict[str, list[str]]:
    """Read once, since a request not yet verified may name each of a thousand fields."""
    fields: dict[str, list[str]] = {}
    for name, value in form_pairs(wire_bytes(query)):
        fields.setdefault(_escape(name), []).append(_escape(value))
    return fields


def _escape(text: str) -> str:
    return quote(text, safe="*").replace("~", "%7E")
