"""Prepares the files, runs the contenders and writes the results."""

import dataclasses
import importlib.util
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

from .contenders import CONTENDERS
from .dataset import DatasetError, prepare_dataset
from .machine import confine_to_cores, describe_machine
from .options import Options, parse_options
from .plan import Setup
from .report import render_report
from .results import Results
from .runner import Runner

_START_UP_ALLOWANCE_SECONDS = 60


def main() -> int:
    options = parse_options()
    # Being told to stop should remove the copies and report what there is, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    confine_to_cores(options.cores)
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        if options.scratch:
            options.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="stoker-bench-", dir=options.scratch) as scratch:
            results = _benchmark(options, Path(scratch).resolve())
    except (DatasetError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 1 if results.failed else 0


def _benchmark(options: Options, scratch: Path) -> Results:
    start = time.monotonic()
    print(f"Preparing at least {options.files:,} files", file=sys.stderr)
    images, dataset = prepare_dataset(options.folder.resolve(), options.files, scratch / "images")
    programs = options.bin.resolve()
    machine = describe_machine(programs / "stoker")
    results = Results(machine, dataset, options.workers, options.seconds, options.repeats)

    def save() -> None:
        results.elapsed_seconds = round(time.monotonic() - start, 1)
        _replace(options.out / "results.json", json.dumps(dataclasses.asdict(results), indent=1))
        _replace(options.out / "results.md", render_report(results, CONTENDERS))

    chart = options.out / "chart.png"
    chart.unlink(missing_ok=True)  # An older run's must not be left beside these results.
    setup = Setup(images, programs, scratch, options.seconds, machine, dataset.files)
    timeout = _START_UP_ALLOWANCE_SECONDS + 2 * options.seconds
    try:
        with setup.cleanup:
            Runner(setup, results, timeout, on_change=save).run(options.only)
    finally:
        save()
        print(render_report(results, CONTENDERS), end="", flush=True)
        _draw_if_possible(results, chart)
        print(f"The results are in {options.out}", file=sys.stderr)
    return results


def _replace(path: Path, text: str) -> None:
    """Leaves the old text or the new, whenever the harness is killed."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text)
    draft.replace(path)


def _draw_if_possible(results: Results, path: Path) -> None:
    if not importlib.util.find_spec("matplotlib"):
        print("No chart: matplotlib is not installed", file=sys.stderr)
        return
    from .chart import draw_chart

    draw_chart(results, CONTENDERS, path)


if __name__ == "__main__":
    sys.exit(main())
