"""The Python blocks of each page run as they stand, in order."""

import re
from pathlib import Path

import pytest
from support import small_onnx

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^(<!-- not run -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each block, padded so that a traceback shows the page's own line numbers."""
    text = page.read_text()
    found = (match for match in BLOCK.finditer(text) if not match[1])
    return ["\n" * text.count("\n", 0, match.start(2)) + match[2] for match in found]


PAGES = [page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))] if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    small_onnx(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page, "exec"), names)
