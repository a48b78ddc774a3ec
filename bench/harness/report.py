"""The results as Markdown."""

import statistics
from collections.abc import Sequence

from .contenders import CEILING, GPU_PEER, PEER
from .plan import Contender
from .results import Results, Run

_UNITS = {
    "samples_per_second": ("samples/s", ",.0f"),
    "gigabytes_per_second": ("GB/s", ".1f"),
    "tokens_per_cpu_second": ("tokens/CPU s", ",.0f"),
}
_WORKER_COLUMNS = ["workers", "images/s", "min-max", "/ ceiling", "/ tuned PyTorch", "/ nvJPEG"]
_WORKER_COLUMNS += ["first batch (s)", "CUDA start (s)", "CPU ms/image"]
_WORKER_COLUMNS += ["GPU ms/batch", "GPU MiB"]
_LEGEND = (
    "Ratios compare medians at the same worker count, and with nvJPEG's best setting. The ceiling "
    "only reads files and decodes their crop windows. The first batch is timed from when the CUDA "
    "context exists; add the CUDA start for the time from making the loader."
)


def describe_hardware(results: Results) -> str:
    machine = results.machine
    gpu = "GPU unknown" if machine.gpus is None else next(iter(machine.gpus), "no GPU")
    return f"{gpu}, {machine.cores} cores of {machine.cpu}"


def render_report(results: Results, contenders: Sequence[Contender]) -> str:
    data = results.dataset
    with_workers = [
        _worker_row(results, contender, workers)
        for workers in results.workers
        for contender in contenders
        if results.runs_of(contender.name, workers) and not contender.yardstick
    ]
    paired = [
        _paired_row(results, contender, contender.yardstick, workers)
        for workers in results.workers
        for contender in contenders
        if results.runs_of(contender.name, workers) and contender.yardstick
    ]
    without = [_plain_row(results, each) for each in contenders if results.runs_of(each.name, None)]
    parts = [
        "# Benchmark results",
        "" if results.complete else "**Cut short:** some measurements are missing.",
        f"{describe_hardware(results)}. {data.files:,} separate files ({data.originals:,} "
        f"originals, {data.bytes / data.files / 1e3:.0f} KB on average), "
        f"{'in' if data.cached else 'too large for'} the page cache, unless it is said to be cold. "
        "Batch 256, bfloat16. "
        f"Medians over repeats ({results.repeats}, with --seconds {results.seconds:g}); "
        f"{results.elapsed_seconds:.0f} s in all.",
        _table(["contender", *_WORKER_COLUMNS, "notes"], with_workers),
        _LEGEND if with_workers else "",
        _table(["contender", "workers", "median", "min-max", "ratio", "to", "notes"], paired),
        _table(["contender", "median", "min-max", "notes"], without),
        "\n".join(f"- Skipped {name}: {reason}" for name, reason in results.skipped.items()),
        *(f"**Failed {name}:**\n\n```\n{why}\n```" for name, why in results.failed.items()),
        ", ".join(f"{name} {version}" for name, version in results.machine.versions.items()),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def _worker_row(results: Results, contender: Contender, workers: int) -> list[str]:
    runs = results.runs_of(contender.name, workers)
    outputs = [run.output for run in runs]
    ratios = [results.ratio(contender.name, other, workers) for other in (CEILING, PEER, GPU_PEER)]
    first_batch = [
        output["first_batch_seconds"] - output.get("device_ready_seconds", 0)
        for output in outputs
        if "first_batch_seconds" in output
    ]
    return [
        contender.title,
        str(workers),
        *_median_and_range(results, contender, workers),
        *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios),
        _median(first_batch),
        _median(_reported(runs, "device_ready_seconds")),
        _median([seconds * 1e3 for seconds in _reported(runs, "cpu_seconds_per_sample")], digits=3),
        _median([seconds * 1e3 for seconds in _reported(runs, "gpu_seconds_per_batch")]),
        _median([size / 2**20 for size in _reported(runs, "gpu_bytes")], digits=0),
        _notes(runs),
    ]


def _paired_row(results: Results, contender: Contender, yardstick: str, workers: int) -> list[str]:
    median, extent = _median_and_range(results, contender, workers)
    unit, _ = _UNITS[contender.metric]
    ratio = results.ratio(contender.name, yardstick, workers)
    compared = [f"{ratio:.3f}", yardstick] if ratio and yardstick != contender.name else ["", ""]
    notes = _notes(results.runs_of(contender.name, workers))
    return [contender.title, str(workers), f"{median} {unit}", extent, *compared, notes]


def _plain_row(results: Results, contender: Contender) -> list[str]:
    median, extent = _median_and_range(results, contender, None)
    unit, _ = _UNITS[contender.metric]
    notes = _notes(results.runs_of(contender.name, None))
    return [contender.title, f"{median} {unit}", extent, notes]


def _median_and_range(results: Results, contender: Contender, workers: int | None) -> list[str]:
    spread = results.spread(contender.name, workers)
    assert spread is not None
    _, style = _UNITS[contender.metric]
    return [f"{spread.median:{style}}", f"{spread.low:{style}}-{spread.high:{style}}"]


def _reported(runs: list[Run], key: str) -> list[float]:
    return [run.output[key] for run in runs if run.output.get(key)]


def _median(values: list[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f}" if values else ""


def _notes(runs: list[Run]) -> str:
    """What the middle run had to say."""
    output = sorted(runs, key=lambda run: run.value)[len(runs) // 2].output
    forms = {"note": "{}", "bottleneck": "bottleneck: {}", "skipped_files": "files skipped: {}"}
    forms["gpu_share"] = "{:.0%} decoded on the GPU"
    return "; ".join(form.format(output[key]) for key, form in forms.items() if output.get(key))


def _table(header: list[str], rows: list[list[str]]) -> str:
    """Padded to read well in a terminal too: words first and last, figures in between."""
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:-1]), "-----"]

    def line(cells: list[str]) -> str:
        figures = map(str.rjust, cells[1:-1], widths[1:-1])
        return f"| {' | '.join([cells[0].ljust(widths[0]), *figures, cells[-1]])} |"

    return "\n".join(map(line, [header, rule, *rows]))
