"""Links between the Markdown files, and mentions of them in the code, lead somewhere."""

import re
import subprocess

import pytest

from tests.conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCED = re.compile(r"^ *```.*?^ *```$", re.M | re.S)


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!\w+://)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page.parent, page)] == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs/README.md"
    pages = [page for page in PAGES if page.is_relative_to(contents.parent) and page != contents]
    links = [f"]({page.relative_to(contents.parent)})" for page in pages]
    assert [link for link in links if link not in contents.read_text()] == []


def test_every_page_that_the_code_names_exists():
    if not (ROOT / ".git").exists():
        pytest.skip("only git knows which files are the project's")
    search = ["git", "grep", "-IohE", r"docs/[a-z/-]+\.md(#[a-z-]+)?"]
    named = set(subprocess.check_output(search, cwd=ROOT, text=True).split())
    assert [link for link in named if not resolves(link, ROOT)] == []
