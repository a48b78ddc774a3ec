"""Measures indexing, and the start of a loader from stored listings, as a dataset grows.

    python -m bench.index_scale SCRATCH_FOLDER --millions 10 100

Every shard is a hard link to one file of tiny samples, so the data takes little room and stays in
the page cache, but each is scanned as a file of its own. The listings take their real size: allow
200 bytes of disk for each sample. Each size prints one JSON line.

`first_start` has an empty cache, as on a new machine, and the listings are dropped from the page
cache before it. `next_start` follows it. Both run until the first shuffled batch has come. Private
memory is what a rank's processes hold that no file backs, the workers' rings included.
"""

import argparse
import io
import json
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARD = 100_000


def tar_shard() -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for number in range(SHARD):
            member = tarfile.TarInfo(f"{number:09}.cls")
            member.size = 3
            tar.addfile(member, io.BytesIO(b"%03d" % (number % 1000)))
    return out.getvalue()


def record_shard() -> bytes:
    record = struct.Struct("<IIIfQQQ")
    return b"".join(record.pack(0xCED7230A, 32, 0, n % 1000, n, 0, n) for n in range(SHARD))


def json_shard() -> bytes:
    rows = ({"label": n % 1000, "text": f"Sample {n} says: " + "words " * 15} for n in range(SHARD))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@dataclass(frozen=True)
class Format:
    suffix: str
    make_shard: Callable[[], bytes]
    column: str


FORMATS = {
    "webdataset": Format("tar", tar_shard, "cls"),
    "recordio": Format("rec", record_shard, "image"),
    "manifest": Format("jsonl", json_shard, "text"),
}


def private_kib(pid: int) -> int:
    """Of a process and its children. What they share is counted once between them."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = [
            int(child)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith(("Pss_Anon", "Pss_Shmem")))
    return own + sum(map(private_kib, children))


def measure(command: list[object], cache: Path) -> dict[str, float]:
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache), "STOKER_LOG": "warn"}
    environment.pop("STOKER_CACHE_DIR", None)
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
    peak = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, private_kib(process.pid))
        time.sleep(0.005 if time.perf_counter() - start < 3 else 0.1)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode != 0:
        sys.exit(f"stoker {command[1]} failed")
    return {
        "seconds": round(time.perf_counter() - start, 2),
        "cpu_seconds": round(ended[2].ru_utime + ended[2].ru_stime, 2),
        "private_mib": peak >> 10,
    }


def drop_from_page_cache(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def trial(args: argparse.Namespace, kind: str, shards: int, folder: Path) -> dict[str, object]:
    form = FORMATS[kind]
    first = folder / f"00000.{form.suffix}"
    first.write_bytes(form.make_shard())
    for number in range(1, shards):
        os.link(first, folder / f"{number:05}.{form.suffix}")
    source = {"type": kind, "path": f"*.{form.suffix}", "accept": ["duplicates"]}
    pipeline = folder / "pipeline.json"
    keys = {"fields": {form.column: {}}, "batch_size": 256, "shuffle": True}
    pipeline.write_text(json.dumps({"source": source, **keys}))

    cache = folder / "cache"
    indexing = measure([args.stoker, "index", pipeline], cache)
    shutil.rmtree(cache)
    listings = list((folder / ".stoker").iterdir())
    drop_from_page_cache(listings)
    run = [args.stoker, "run", pipeline, "--device", "cpu", "--workers", args.workers]
    return {
        "source": kind,
        "samples": shards * SHARD,
        "index": indexing,
        "listings_mib": sum(path.stat().st_size for path in listings) >> 20,
        "first_start": measure([*run, "--batches", 1], cache),
        "next_start": measure([*run, "--batches", 1], cache),
        "run": measure([*run, "--batches", args.batches], cache),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the data is made, and removed again")
    parser.add_argument("--millions", type=float, nargs="+", default=[10, 100])
    parser.add_argument("--sources", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batches", type=int, default=2000, help="the length of the last run")
    parser.add_argument("--stoker", default=Path(__file__).parents[1] / "build/bin/stoker")
    args = parser.parse_args()
    for kind in args.sources:
        for millions in args.millions:
            with tempfile.TemporaryDirectory(dir=args.folder) as folder:
                shards = max(1, round(millions * 1e6 / SHARD))
                print(json.dumps(trial(args, kind, shards, Path(folder).resolve())), flush=True)


if __name__ == "__main__":
    main()
