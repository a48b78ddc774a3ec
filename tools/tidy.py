"""Runs clang-tidy on the named files, but not on those that passed before with the same inputs.

A header is checked as part of the sources that include it. Nearly all of a source's time goes to
its headers, so sources that the build compiles together are checked together. They are joined into
one text, not included, because some checks look only at the main file.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
WORK = BUILD / "tidy"

FLAGS = [
    "--quiet",
    # Joined sources repeat each other's includes. clang-format removes repeats within a source.
    "--checks=-readability-duplicate-include",
    # The commands are GCC's: Clang lacks some of their warnings, and reads others differently.
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-error",
]


@dataclass(frozen=True)
class Unit:
    """Sources that share a compiler and its flags."""

    sources: tuple[Path, ...]
    compiler: tuple[str, ...]

    def join(self) -> Path:
        name = hashlib.sha256(repr(self).encode()).hexdigest()[:16]
        joined = WORK / f"{name}.cpp"
        joined.write_text("".join(source.read_text() for source in self.sources))
        return joined

    def locate(self, line: int) -> str:
        """The source and its line for a line of the joined text."""
        for source in self.sources:
            length = source.read_text().count("\n")
            if line <= length:
                break
            line -= length
        return f"{source}:{line}"


def read_units(only: set[Path] | None) -> list[Unit]:
    """The build's units, with each source in just one of them."""
    units: list[Unit] = []
    taken: set[Path] = set()
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        names = [entry["file"]]
        if entry["file"].endswith("_cxx.cxx"):
            names = re.findall(r'^#include "(.*)"', Path(entry["file"]).read_text(), re.MULTILINE)
        paths = [Path(os.path.normpath(name)) for name in names if name.endswith(".cpp")]
        ours = [path for path in paths if path.is_relative_to(ROOT) and BUILD not in path.parents]
        sources = [path for path in ours if path not in taken and (only is None or path in only)]
        taken.update(sources)
        words = shlex.split(entry["command"])
        if sources:
            # The joined text lies elsewhere, and some sources include a header beside them.
            folders = sorted({f"-iquote{source.parent}" for source in sources})
            units.append(Unit(tuple(sources), (*words[: words.index("-o")], *folders)))
    return units


def headers_of(unit: Unit, joined: Path) -> list[Path]:
    rule = subprocess.run([*unit.compiler, "-M", joined], cwd=BUILD, capture_output=True, text=True)
    names = re.findall(r"(?:\\ |[^\s\\])+", rule.stdout)[2:]
    return [BUILD / name.replace("\\ ", " ") for name in names]


@cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def passes(unit: Unit, files: set[Path], tidy: list[str], version: str) -> bool | None:
    """None if the unit reads none of the files."""
    joined = unit.join()
    headers = headers_of(unit, joined)
    inputs = [*unit.sources, *headers]
    if files.isdisjoint(inputs):
        return None
    facts = [version, *tidy, *unit.compiler, *map(digest, [ROOT / ".clang-tidy", *inputs])]
    mark = WORK / (hashlib.sha256("\n".join(facts).encode()).hexdigest() + ".passed")
    if headers and mark.exists():
        return True
    command = [*tidy, str(joined), "--", *unit.compiler[1:]]
    done = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        mark.touch()
    else:
        place = re.escape(str(joined)) + r":(\d+)"
        report = re.sub(place, lambda found: unit.locate(int(found[1])), done.stdout or done.stderr)
        print(report, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--program", default="clang-tidy")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    files = {file.resolve() for file in options.files}
    units = read_units(files if all(file.suffix == ".cpp" for file in files) else None)
    ours = re.sub(r"[][(){}.*+?^$|\\]", r"\\\g<0>", str(ROOT))
    tidy = [options.program, f"--header-filter=^{ours}/", *FLAGS]
    version = subprocess.check_output([options.program, "--version"], text=True)
    WORK.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda unit: passes(unit, files, tidy, version), units))
    passed, failed = results.count(True), results.count(False)
    print(f"{passed} of {passed + failed} units pass clang-tidy")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
