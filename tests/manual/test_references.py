"""The manual's links lead somewhere, and the README lists every page."""

import re

import pytest

from tests.manual.pages import PAGES, without_fenced_blocks
from tests.support import ROOT


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", without_fenced_blocks(page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", without_fenced_blocks(page.read_text())):
        target, _, anchor = link.partition("#")
        linked = page.parent / target if target else page
        assert linked.exists(), link
        assert not anchor or anchor in anchors_of(linked), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []
