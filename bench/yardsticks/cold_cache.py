"""Takes a folder's files out of the page cache, times one pass over them, and puts them back.

usage: cold_cache.py FOLDER [COMMAND...]

The pass is COMMAND, a `stoker run` of one epoch. Without one it is the disk's ceiling: many
processes that only read the files, in a shuffled order. Folders and inodes stay cached.
"""

import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

READERS = 128


def evict(paths: list[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def read(path: Path) -> int:
    with path.open("rb", buffering=0) as file:
        return len(file.read())


def read_all(paths: list[Path]) -> float:
    with multiprocessing.Pool(READERS) as pool:
        start = time.perf_counter()
        pool.map(read, paths, chunksize=16)
        return len(paths) / (time.perf_counter() - start)


def run_stoker(command: list[str]) -> float:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    rate = re.search(r"([\d,.]+) samples/s", done.stdout)
    if done.returncode != 0 or not rate:
        sys.exit(done.stdout)
    return float(rate[1].replace(",", ""))


def main() -> None:
    folder, *command = sys.argv[1:]
    paths = [
        Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    ]
    random.Random(0).shuffle(paths)
    evict(paths)
    rate = run_stoker(command) if command else read_all(paths)
    if command:
        read_all(paths)
    megabytes = rate * sum(path.stat().st_size for path in paths) / len(paths) / 1e6
    print(json.dumps({"samples_per_second": rate, "note": f"{megabytes:,.0f} MB/s"}))


if __name__ == "__main__":
    main()
