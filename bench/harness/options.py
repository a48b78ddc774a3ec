"""The command line."""

import argparse
import math
import os
from dataclasses import dataclass
from pathlib import Path

from .contenders import CONTENDERS, SUITES
from .plan import Contender


@dataclass(frozen=True)
class Options:
    folder: Path
    bin: Path
    out: Path
    workers: list[int]
    seconds: float
    repeats: int
    files: int
    scratch: Path | None
    only: list[Contender]
    cores: int


def default_workers(cores: int) -> list[int]:
    """Doubles from 2 (from 1 on a small machine), and ends with Stoker's default and the cores."""
    powers = (2**exponent for exponent in range(1 if cores > 4 else 0, cores.bit_length()))
    return sorted({*powers, cores - (cores >= 8), cores})


def parse_options(argv: list[str] | None = None) -> Options:
    available = len(os.sched_getaffinity(0))
    suites = (f"{name} ({', '.join(c.name for c in suite)})" for name, suite in SUITES.items())
    choices = f"suites or their contenders, by default the first of: {'; '.join(suites)}"
    parser = argparse.ArgumentParser(
        prog="python3 -m bench.harness",
        description="Runs Stoker and its yardsticks on the same files, and writes results.md, "
        "results.json and chart.png. The exit status is 1 if a contender fails.",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="IMAGE_FOLDER", help="photos, in one folder for each class")
    add("--bin", type=Path, default="build/bin", help="the built programs (%(default)s)")
    add("--out", type=Path, default="build/bench-results", help="for the results (%(default)s)")
    add("--workers", type=_counts, metavar="N,N", help="worker counts (doubling up to the cores)")
    add("--seconds", type=_seconds, default=3.0, help="of each measurement (%(default)s)")
    add("--repeats", type=_count, default=3, help="of each measurement (%(default)s)")
    add("--files", type=_count, default=20_000, help="copy up to this many files (%(default)s)")
    add("--scratch", type=Path, metavar="DIR", help="for the copies (the temporary folder)")
    add("--only", type=_contenders, default="photos", metavar="NAME,NAME", help=choices)
    add("--cores", type=_count, default=available, help="confine everything to this many cores")
    parsed = parser.parse_args(argv)
    if parsed.cores > available:
        parser.error(f"--cores is {parsed.cores}, but only {available} are available")
    if not parsed.folder.is_dir():
        parser.error(f"{parsed.folder} is not a folder")
    parsed.workers = parsed.workers or default_workers(parsed.cores)
    return Options(**vars(parsed))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, found {text!r}")
    return int(text)


def _counts(text: str) -> list[int]:
    return sorted({_count(part) for part in text.split(",")})


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number, found {text!r}")


def _contenders(text: str) -> list[Contender]:
    known = SUITES | {contender.name: [contender] for contender in CONTENDERS}
    wanted = []
    for name in text.split(","):
        if name not in known:
            raise argparse.ArgumentTypeError(f"expected one of {', '.join(known)}, found {name!r}")
        wanted += known[name]
    return [contender for contender in CONTENDERS if contender in wanted]
