"""The manual's Python examples run, and its links lead somewhere."""

import re

import pytest

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "vignettes").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[pytest.mark.r] * ("cb.r." in code_of(page))) for page in PAGES]
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec(code_of(page), {"__name__": __name__})
    assert [link for link in re.findall(r"\]\(([^):]+)\)", text) if not (page.parent / link).exists()] == []
