import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)
_DOCUMENTED_URL = "http://127.0.0.1:8000"


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def examples(page, language):
    """Return the text of a page's code blocks in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.S | re.M)


def pages_with(language):
    return [page for page in PAGES if examples(page, language)]


def type_in(site, script):
    """Run a script in the installation's folder, against its server, and return what it printed."""
    assert "://" not in script.replace(_DOCUMENTED_URL, ""), "It would reach another host."
    programs = site.folder / "bin"
    if not programs.exists():
        programs.mkdir()
        (programs / "hookkeeper").symlink_to(Path(sys.executable).with_name("hookkeeper"))
    for name in ("cat", "curl", "openssl"):
        if f"{name} " in script and not (programs / name).exists():
            (programs / name).symlink_to(shutil.which(name) or pytest.skip(f"It needs {name}."))
    result = subprocess.run(
        [shutil.which("bash"), "-e", "-c", script.replace(_DOCUMENTED_URL, site.url)],
        cwd=site.folder,
        env=os.environ | {"PATH": str(programs), "PYTHONPATH": str(ROOT), "no_proxy": "*"},
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout
