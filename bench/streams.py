"""Times streams of photos beside a folder of the same files, and watches a long stream's memory.

usage: python -m bench.streams IMAGE_FOLDER [--bin FOLDER] [--seconds S] [--only NAME...]

Every batch ends on the GPU, if there is one. Prints a line of JSON for each measurement.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import stoker as st
from bench.harness.dataset import list_images, prepare_dataset

PHOTOS = ("folder", "generated", "generated_from_memory", "generator", "generator_from_memory")
LONG_STREAMS = ("generated_memory", "generator_memory")
PHOTOS_IN_EPOCH = 1_000_000

Result = dict[str, Any]


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def from_files(paths: Sequence[str]) -> Iterator[tuple[bytes, int]]:
    return ((read(path), number % 1000) for number, path in enumerate(itertools.cycle(paths)))


def from_memory(paths: Sequence[str]) -> Iterator[tuple[bytes, int]]:
    return itertools.cycle([(read(path), number % 1000) for number, path in enumerate(paths)])


def photo_pipeline(name: str, folder: Path, lanes: int) -> st.Pipeline:
    paths = [str(path) for path in list_images(folder)]
    random.Random(0).shuffle(paths)
    items = from_memory if name.endswith("from_memory") else from_files
    if name == "folder":
        repeated = list(range(len(paths))) * max(1, PHOTOS_IN_EPOCH // len(paths))
        pipeline = st.Pipeline(st.ImageFolder(folder)).subset(repeated).shuffle()
    elif name.startswith("generated"):
        pipeline = st.Pipeline(st.Generated(lambda lane, _: items(paths[lane::lanes]), lanes=lanes))
    else:
        pipeline = st.Pipeline(items(paths))
    ops = st.DecodeImage(), st.RandomResizedCrop(224), st.RandomFlip()
    return pipeline.field("image", *ops, st.Normalize(dtype="bfloat16")).field("label").batch(256)


def time_photos(pipeline: st.Pipeline, workers: int, seconds: float) -> Result:
    with st.Loader(pipeline, workers=workers) as loader:
        batches = (batch for epoch in itertools.count() for batch in loader.epoch(epoch))

        def take_for(least_seconds: float) -> float:
            start = time.perf_counter()
            while time.perf_counter() - start < least_seconds:
                next(batches)
            next(batches).to_host("label")  # This waits for the GPU.
            return time.perf_counter() - start

        next(batches)
        take_for(seconds / 2)
        before, cpu_before = loader.stats(), time.process_time()
        took = take_for(seconds)
        stats, own_cpu = loader.stats().since(before), time.process_time() - cpu_before
    return {
        "samples_per_second": round(stats.samples / took),
        "device": loader.device,
        "gpu_share": round(stats.gpu_share, 2),
        "worker_cores": round(stats.worker_cpu_seconds / took, 1),
        "own_cores": round(own_cpu / took, 1),
    }


def time_ceiling(program: Path, folder: Path, seconds: float) -> Result:
    command = [str(program), str(folder), str(seconds), str(len(os.sched_getaffinity(0)))]
    measured = json.loads(subprocess.check_output(command))
    return {"samples_per_second": round(measured["samples_per_second"])}


def megabytes_in_use() -> float:
    """Of this process and its workers. A page that they share counts once."""
    tasks = Path("/proc/self/task").iterdir()
    children = [pid for task in tasks for pid in (task / "children").read_text().split()]
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in ("self", *children)]
    return round(sum(int(text.split("\nPss:")[1].split()[0]) for text in texts) / 1024, 1)


def numbers(lane: int = 0, epoch: int = 0) -> Iterator[int]:
    return itertools.count()


def watch_memory(name: str, workers: int, items: int) -> Result:
    source = st.Generated(numbers, lanes=workers) if name == "generated_memory" else numbers()
    pipeline = st.Pipeline(source).field("number").shuffle().batch(1000)
    with st.Loader(pipeline, workers=workers, device="cpu") as loader:
        batches, start, sizes = loader.epoch(0), time.perf_counter(), []
        for _ in range(10):
            for _ in range(items // 10_000):
                next(batches)
            sizes.append(megabytes_in_use())
        rate = loader.stats().samples / (time.perf_counter() - start)
    return {"items": items, "items_per_second": round(rate), "megabytes_after_each_tenth": sizes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="has the yardstick")
    parser.add_argument("--workers", type=int, default=max(1, len(os.sched_getaffinity(0)) - 1))
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--files", type=int, default=4000, help="the least separate image files")
    parser.add_argument("--items", type=int, default=10_000_000, help="in a long stream")
    parser.add_argument("--only", nargs="+", choices=["ceiling", *PHOTOS, *LONG_STREAMS])
    options = parser.parse_args()
    rates: dict[str, int] = {}

    def report(name: str, measure: Callable[..., Result], *arguments: object) -> None:
        if options.only and name not in options.only:
            return
        result = measure(*arguments)
        if rate := result.get("samples_per_second"):
            result |= {f"times_{other}": round(rate / each, 2) for other, each in rates.items()}
            if name in ("ceiling", "folder"):
                rates[name] = rate
        print(json.dumps({"name": name} | result), flush=True)

    with tempfile.TemporaryDirectory() as copies:
        folder, _ = prepare_dataset(options.folder, options.files, Path(copies))

        def photos(name: str) -> Result:
            pipeline = photo_pipeline(name, folder, options.workers)
            return time_photos(pipeline, options.workers, options.seconds)

        yardstick = options.bin / "stoker-yardstick-libjpeg"
        report("ceiling", time_ceiling, yardstick, folder, options.seconds)
        for name in PHOTOS:
            report(name, photos, name)
    for name in LONG_STREAMS:
        report(name, watch_memory, name, options.workers, options.items)


if __name__ == "__main__":
    main()
