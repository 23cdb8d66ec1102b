import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(page, language):
    """Return the text of a page's code blocks in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
