"""Draws the README's chart from the tables in the performance page.

Run `python3 -m bench.readme_chart` after changing those figures.
"""

import re
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE = DOCS / "reference/performance.md"
CHART = DOCS / "speed.svg"

# The chart brings its own background, so that it reads the same on a light page and a dark one.
PAPER, BORDER, INK, FAINT = "#f6f8fa", "#d0d7de", "#1f2328", "#59636e"
BAR = "#d55e00"

WIDTH, HEIGHT = 860, 328
LABEL_WIDTH, BAR_WIDTH = 184, 160


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    shown: str


def find(pattern: str, page: str) -> str:
    found = re.search(pattern, page, re.M)
    if found is None:
        raise SystemExit(f"{PAGE} has nothing like {pattern}")
    return found[1]


def cells_after(start: str, page: str) -> list[str]:
    """The remaining cells of the first table row that starts with these."""
    rest = find(rf"^\| {re.escape(start)} \|(.*)\|$", page)
    return [cell.strip(" *") for cell in rest.split("|")]


def training_bars(page: str) -> list[Bar]:
    bars = []
    for model in ("ResNet-50", "ResNet-18"):
        for files in ("JPEGs", "the mix"):
            share = float(cells_after(f"{model} | {files} | 2", page)[2])
            bars.append(Bar(f"{model}, {files}", share, f"{share:.1%}"))
    return bars


def loading_bars(page: str) -> list[Bar]:
    rows = re.findall(r"^\| ([^|]+) \| (2|16) \| [\d,]+ \| [\d,]+ \| ([\d.]+) \| [a-z]", page, re.M)
    return [
        Bar(files if cores == "16" else f"{files}, {cores} cores", float(ratio), f"{ratio} x")
        for files, cores, ratio in rows
    ]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{style and " "}{style}>{words}</text>'


def panel(left: int, title: str, unit: str, bars: list[Bar], full_scale: float) -> list[str]:
    parts = [
        text(left, 30, title, 'font-size="16" font-weight="bold"'),
        text(left, 49, unit, f'fill="{FAINT}"'),
    ]
    start = left + LABEL_WIDTH
    for row, bar in enumerate(bars):
        top, length = 64 + 28 * row, round(BAR_WIDTH * bar.value / full_scale, 1)
        parts += [
            text(start - 8, top + 15, bar.label, 'text-anchor="end"'),
            f'<rect x="{start}" y="{top}" width="{length:g}" height="20" fill="{BAR}"/>',
            text(start + length + 6, top + 15, bar.shown, 'font-weight="bold"'),
        ]
    return parts


def draw(page: str) -> str:
    loading = loading_bars(page)
    share = "share of the speed with data already on the GPU"
    times = "times the speed of NVIDIA DALI at its best"
    note = "The ImageNet recipe in batches of 256. The mix is of JPEGs and PNGs."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="14" fill="{INK}">',
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{HEIGHT - 1}" rx="8" fill="{PAPER}" '
        f'stroke="{BORDER}"/>',
        *panel(20, "Loading, H200 and 16 cores", times, loading, max(bar.value for bar in loading)),
        *panel(446, "Training, H200 and 2 cores", share, training_bars(page), 1),
        text(20, HEIGHT - 16, note, f'font-size="13" fill="{FAINT}"'),
        "</svg>\n",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    CHART.write_text(draw(PAGE.read_text()))
