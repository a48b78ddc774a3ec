"""NVIDIA DALI on the ImageNet training recipe, ending in float16 on the GPU. It has no bfloat16.

usage: dali_loader.py FOLDER SECONDS CORES

It is confined to that many cores. DALI's settings are tried briefly, and the best is then measured.
That one is noted in a file beside the folder, so that repeats need not search again. Prints a line
of JSON.
"""

import functools
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from nvidia import dali
from nvidia.dali import fn, types

BATCH_SIZE = 256
IMAGE_SIZE = 224
QUEUE_DEPTH = 3
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
TRIAL_SECONDS = 0.7


@dataclass(frozen=True)
class Settings:
    threads: int
    hw_decoder_load: float = 0.65
    """The share of the images that go to the GPU's JPEG engines."""
    hybrid_huffman_threshold: int = 1_000_000
    """Other images of more pixels than this are Huffman-decoded on the GPU."""


MakePipeline = Callable[[Settings], Any]


def make_pipeline(folder: str, settings: Settings) -> Any:
    pipeline = dali.Pipeline(BATCH_SIZE, settings.threads, 0, prefetch_queue_depth=QUEUE_DEPTH)
    with pipeline:
        files, labels = fn.readers.file(
            file_root=folder,
            shuffle_after_epoch=True,
            prefetch_queue_depth=QUEUE_DEPTH,
        )
        crops = fn.decoders.image_random_crop(
            files,
            device="mixed",
            random_area=[0.08, 1.0],
            hw_decoder_load=settings.hw_decoder_load,
            hybrid_huffman_threshold=settings.hybrid_huffman_threshold,
        )
        images = fn.crop_mirror_normalize(
            fn.resize(crops, size=[IMAGE_SIZE] * 2, interp_type=types.INTERP_TRIANGULAR),
            mirror=fn.random.coin_flip(),
            mean=[255 * each for each in MEAN],
            std=[255 * each for each in STD],
            dtype=types.FLOAT16,
        )
        pipeline.set_outputs(images, labels.gpu())
    pipeline.build()
    return pipeline


def measure(make: MakePipeline, settings: Settings, seconds: float) -> dict[str, float]:
    pipeline = make(settings)
    for _ in range(2 * QUEUE_DEPTH):  # Its buffers grow during the first batches.
        pipeline.run()
    start, cpu_start, samples = time.perf_counter(), time.process_time(), 0
    while samples <= QUEUE_DEPTH * pipeline.max_batch_size or time.perf_counter() - start < seconds:
        pipeline.run()
        samples += pipeline.max_batch_size
    return {
        "samples_per_second": samples / (time.perf_counter() - start),
        "cpu_seconds_per_sample": (time.process_time() - cpu_start) / samples,
    }


def search(make: MakePipeline, cores: int) -> Settings:
    """Improves one setting after another, starting from DALI's defaults."""
    rates: dict[Settings, float] = {}

    def rate(settings: Settings) -> float:
        if settings not in rates:
            rates[settings] = measure(make, settings, TRIAL_SECONDS)["samples_per_second"]
        return rates[settings]

    best = Settings(cores)
    best = max((replace(best, hw_decoder_load=load) for load in (0.65, 0, 0.8, 0.9, 1)), key=rate)
    best = max(best, replace(best, hybrid_huffman_threshold=0), key=rate)
    return max(best, replace(best, threads=max(1, cores // 2)), key=rate)


def best_settings(make: MakePipeline, name: str, cores: int) -> Settings:
    note = Path(f"{name}.dali-{cores}.json")
    if not note.exists():
        note.write_text(json.dumps(asdict(search(make, cores))))
    return Settings(**json.loads(note.read_text()))


def report_best(make: MakePipeline, name: str, seconds: float, cores: int) -> None:
    """`name` starts the path of the file that notes the best settings."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    settings = best_settings(make, name, cores)
    note = ", ".join(f"{key} {value}" for key, value in asdict(settings).items())
    details = {"note": note, "versions": {"DALI": dali.__version__}}
    print(json.dumps(measure(make, settings, seconds) | details))


def main(folder: str, seconds: str, cores: str) -> None:
    report_best(functools.partial(make_pipeline, folder), folder, float(seconds), int(cores))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
