"""Runs each page's examples in order: titled blocks are files; `python` and `sh` blocks run."""

import re
import shlex
from pathlib import Path

import pytest

from tests.helpers import cli

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES)
def test_examples_and_links(page, here, monkeypatch):
    monkeypatch.syspath_prepend(here)
    text, names = PAGES[page].read_text(encoding="utf-8"), {}
    for language, title, body in BLOCK.findall(text):
        if title:
            (here / title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(body, names)
        elif language == "sh":
            for line in body.splitlines():
                result = cli(*shlex.split(line)[1:])
                assert result.returncode == 0, (line, result.stderr)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
        target = PAGES[page].parent / link if link else PAGES[page]
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
