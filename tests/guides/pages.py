"""Reads the code that the manual shows."""

import re

from tests.conftest import ROOT

DOCS = ROOT / "docs"
PROGRAMS = ROOT / "examples/guides"


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.M | re.S)


def guide_of(program):
    """The page that explains a file of examples/guides."""
    return f"guides/{program.stem.replace('_', '-')}.md"
