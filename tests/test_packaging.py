import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from hookkeeper.demo.courier import Courier
from hookkeeper.demo.servers import Program
from hookkeeper.testing import SECRET, stripe_event
from tests.support.browsing import sign_in
from tests.support.installation import eventually

ROOT = Path(__file__).resolve().parent.parent
LOCKS = [ROOT / "requirements.lock", ROOT / "benchmarks/peers/dj-stripe.lock"]
# With bytecode allowed, only the first command pays for compiling the libraries.
OUTSIDE = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", "STRIPE_WEBHOOK_SECRET": SECRET}


def run(*command, cwd, **options):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | OUTSIDE, capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def package_files(package):
    files = (path.relative_to(package) for path in package.rglob("[!.]*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


@pytest.fixture
def source(tmp_path):
    """A copy of what gets packaged, with any changes that are not committed yet."""
    source = tmp_path / "source"
    shutil.copytree(ROOT / "hookkeeper", source / "hookkeeper")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    return source


def wheel(source):
    run(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", "../dist", cwd=source)
    [built] = source.parent.glob("dist/*.whl")
    return built


def git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run("git", "init", cwd=source)
    run("git", "add", "--all", cwd=source)
    run("git", *identity, "commit", "--no-gpg-sign", "--no-verify", "-m", "Copy", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_outside_the_checkout_receives_and_shows_an_event(package, source, tmp_path):
    uv, hookkeeper = find_uv_bin(), str(tmp_path / "venv/bin/hookkeeper")
    run(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(uv, "pip", "install", "--python", "venv", "-c", LOCKS[0], package(source), cwd=tmp_path)
    shutil.rmtree(source)
    [installed] = tmp_path.glob("venv/lib/*/site-packages/hookkeeper")
    assert package_files(installed) == package_files(ROOT / "hookkeeper")

    run(hookkeeper, "init", cwd=tmp_path)
    add_user = ["users", "add", "admin@example.com", "--role", "admin", "--password-stdin"]
    run(hookkeeper, *add_user, cwd=tmp_path, input="correct horse battery")
    invoice = {"id": "in_first", "amount_paid": 4900, "currency": "usd"}
    event = stripe_event("invoice.paid", invoice, livemode=False)
    options = ["--config", str(tmp_path / "hookkeeper.toml"), "--bind", "127.0.0.1:{port}"]
    with (
        Program(hookkeeper, "serve", *options, env=OUTSIDE) as server,
        Courier(f"{server.url}/hooks/stripe", SECRET) as stripe,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as browser,
    ):
        stripe.deliver(event)
        sign_in(browser, "admin@example.com", "correct horse battery")

        eventually(lambda: 'href="/events/1"' in browser.get("/events?state=done").text)
        page = browser.get("/events/1").text
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page)

        assert event["id"] in page
        assert {browser.get(asset).status_code for asset in assets} == {200}


def test_the_lock_files_pin_every_dependency_and_name_no_host():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [
        pyproject["project"]["dependencies"],
        *pyproject["project"]["optional-dependencies"].values(),
        *pyproject["dependency-groups"].values(),
    ]
    locked = [Requirement(line) for lock in LOCKS for line in lock.read_text().splitlines()]
    pinned = {pin.name for pin in locked if str(pin.specifier).startswith("==")}
    wanted = {canonicalize_name(Requirement(line).name) for group in groups for line in group}

    assert wanted - pinned == set(), "Run `make lock`."
    assert [pin for pin in locked if pin.url] == []


def names_in(node):
    if isinstance(node, ast.Name):
        yield node.id
    elif not isinstance(node, ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from names_in(child)


def hidden_annotations(source):
    for owner in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef)):
        fields = [node for node in owner.body if isinstance(node, ast.AnnAssign)]
        members = {field.target.id for field in fields if field.value}
        members |= {node.name for node in owner.body if isinstance(node, ast.FunctionDef)}
        used = {name for field in fields for name in names_in(field.annotation)}
        yield from (f"{owner.name}.{name}" for name in members & used)


def test_annotations_mean_the_same_on_python_3_14():
    """It evaluates them after the class's body, when a member can hide a name that they use."""
    assert list(hidden_annotations("class Day:\n date: date = None")) == ["Day.date"]

    sources = (path.read_text("utf-8") for path in ROOT.glob("hookkeeper/**/*.py"))
    assert [name for source in sources for name in hidden_annotations(source)] == []
