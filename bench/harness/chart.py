"""The results as a picture: images a second against workers."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from .contenders import CEILING
from .plan import Contender
from .report import describe_hardware
from .results import Results

# Okabe and Ito's palette, which colour-blind readers can tell apart, and two more.
_COLOURS = ["#D55E00", "#E69F00", "#CC79A7", "#333333", "#999999", "#0072B2", "#56B4E9", "#882255"]
_COLOURS += ["#009E73", "#999933"]


def draw_chart(results: Results, contenders: Sequence[Contender], path: Path) -> None:
    """A contender's colour follows from its place in `contenders`, measured or not."""
    figure = Figure(figsize=(9.5, 5), dpi=150, layout="constrained")
    axes = figure.subplots()
    for place, contender in enumerate(contenders):
        if contender.metric == "samples_per_second" and not contender.yardstick:
            draw = _draw_curve if contender.has_workers else _draw_level
            draw(axes, results, contender, _COLOURS[place % len(_COLOURS)])

    figure.suptitle("Loading the ImageNet training recipe", x=0.01, ha="left", weight="bold")
    details = f"{results.dataset.files:,} files; medians, shaded from min to max"
    axes.set_title(f"{describe_hardware(results)}\n{details}", loc="left", size=9, color="#555555")
    axes.set(xlabel="workers", ylabel="images a second", xticks=results.workers)
    axes.set_xlim(0, max(results.workers) * 1.04)
    if axes.get_lines():
        axes.set_yscale("log")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y", color="#E6E6E6")
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)

    # The legend lists the lines in the order in which they end, from the top.
    lines = sorted(axes.get_lines(), key=lambda line: -line.get_path().get_extents().y1)
    if lines:
        axes.legend(handles=lines, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    figure.savefig(path)


def _draw_curve(axes: Axes, results: Results, contender: Contender, colour: str) -> None:
    points = {n: spread for n in results.workers if (spread := results.spread(contender.name, n))}
    if not points:
        return
    workers, spreads = list(points), points.values()
    style = "--" if contender.name == CEILING else "-"
    medians = [spread.median for spread in spreads]
    axes.plot(workers, medians, style, marker="o", ms=5, color=colour, label=contender.title)
    lows, highs = [spread.low for spread in spreads], [spread.high for spread in spreads]
    axes.fill_between(workers, lows, highs, color=colour, alpha=0.15, linewidth=0)


def _draw_level(axes: Axes, results: Results, contender: Contender, colour: str) -> None:
    if spread := results.spread(contender.name, None):
        axes.axhline(spread.median, linestyle=":", color=colour, label=contender.title)
        axes.axhspan(spread.low, spread.high, color=colour, alpha=0.1, linewidth=0)
