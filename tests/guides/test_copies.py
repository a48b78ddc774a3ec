"""What the manual copies from another file is up to date."""

import pytest

from bench import readme_chart
from tests.guides.pages import PROGRAMS, blocks, guide_of


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.py")), ids=lambda file: file.stem)
def test_a_guide_shows_its_whole_program(program):
    assert blocks(guide_of(program))[0] == program.read_text()


def test_the_chart_has_the_figures_of_the_performance_page():
    drawn = readme_chart.draw(readme_chart.PAGE.read_text())
    assert readme_chart.CHART.read_text() == drawn, "run python3 -m bench.readme_chart"
