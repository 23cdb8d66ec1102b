"""The references say what the product has, and the pages hang together."""

import json
import re
import shlex
import tomllib

import click
import pytest
from pydantic import TypeAdapter

from hookkeeper import settings
from hookkeeper.cli import main
from hookkeeper.providers import provider_class, provider_names
from hookkeeper.providers.apis import ApiOptions
from hookkeeper.settings.mistakes import sections_in
from hookkeeper.testing import SECRET
from scripts import list_commands
from tests.docs.examples import PAGES, ROOT, examples, pages_with, text_of

NOT_KEYS = {(settings.Settings, "path"), (settings.Source, "name"), (settings.Destination, "name")}


def sections(model, heading=""):
    """Yield each section's heading, its model, and its keys that are not sections themselves."""
    keys = {}
    for key, field in model.model_fields.items():
        if inner := next(sections_in(field.annotation), None):
            named = ".NAME" if key in ("sources", "destinations") else ""
            yield from sections(inner, f"{heading}.{key}{named}".lstrip("."))
        elif (model, key) not in NOT_KEYS:
            keys[key] = field
    yield heading, model, keys


def reference_tables():
    tables = {}
    for part in text_of("docs/configuration.md").split("\n## ")[1:]:
        heading = part.partition("\n")[0].strip("`[]").replace("Top level", "")
        tables[heading] = dict(re.findall(r"^\| `(\w+)` \| (.+?) \|", part, re.M))
    return tables


def test_the_configuration_reference_has_every_key_and_no_other():
    real = {h: set(keys) for h, _, keys in sections(settings.Settings) if ".api" not in h}

    assert {heading: set(rows) for heading, rows in reference_tables().items()} == real


def test_the_configuration_reference_has_the_real_defaults():
    real = {heading: keys for heading, _, keys in sections(settings.Settings)}
    for heading, rows in reference_tables().items():
        for key, stated in rows.items():
            field = real[heading][key]
            assert (stated == "required") == field.is_required(), key
            if stated.startswith("`"):
                written = tomllib.loads(f"it = {stated.strip('`')}")["it"]
                value = TypeAdapter(field.annotation).validate_python(written)
                assert value == field.get_default(call_default_factory=True), key
            elif stated != "required" and key != "timezone":
                assert field.default is None, key


def test_every_provider_and_each_of_its_options_is_documented():
    options = {
        k for name in provider_names() for k in provider_class(name).options_type.model_fields
    }
    api_keys = {key for _, _, keys in sections(ApiOptions) for key in keys}

    def missing(words, page):
        code = " ".join(re.findall(r"`+([^`]+)`+", text_of(page)))
        return words - set(re.findall(r"[\w-]+", code))

    assert missing({*provider_names(), *options}, "docs/providers.md") == set()
    assert missing(api_keys, "docs/reconciliation-providers.md") == set()


def toml_examples():
    starter = text_of("hookkeeper/starter/hookkeeper.toml.txt")
    yield "starter", re.sub(r"^# (?=\[|[\w.]+ = )", "", starter, flags=re.M)
    for page in pages_with("toml"):
        yield from ((page, block) for block in examples(page, "toml") if "[project" not in block)


@pytest.mark.parametrize(("page", "block"), list(toml_examples()), ids=lambda v: v.split("\n")[0])
def test_a_toml_example_is_a_valid_configuration(page, block, tmp_path):
    def stand_in(reference):
        return '"https://example.com"' if reference[0].endswith('URL"') else f'"{SECRET}"'

    values = tomllib.loads(re.sub(r'"(env|file):[^"]+"', stand_in, block))
    sources = {"stripe": {}} | values.get("sources", {})
    values["sources"] = {n: {"provider": n, "secrets": [SECRET]} | s for n, s in sources.items()}

    assert settings.parse(values, tmp_path / "hookkeeper.toml").sources.keys() == sources.keys()


@pytest.mark.parametrize("page", pages_with("json"))
def test_a_json_example_is_valid(page):
    assert all(map(json.loads, examples(page, "json")))


def test_the_command_reference_is_current():
    expected = list_commands.current_page()

    assert text_of("docs/commands.md") == expected, "Run python -m scripts.list_commands."


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_that_a_page_mentions_exists(page):
    for line in re.findall(r"(?:`|^|\$[ (])hookkeeper ([a-z][^`\n]*)", text_of(page), re.M):
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group) and words and words[0] != "…":
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= {*options, "--help"}, line


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text_of(page)):
        path, _, anchor = target.partition("#")
        yield ((ROOT / page).parent / path).resolve() if path else ROOT / page, anchor


def anchors(path):
    headings = re.findall(r"^#+ (.+)", text_of(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_index_leads_to_every_page():
    listed = {path.name for path, _ in links("docs/README.md")}

    assert {page.name for page in ROOT.glob("docs/*.md")} - listed == {"README.md"}
