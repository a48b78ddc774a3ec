"""NVIDIA DALI on a detection recipe, ending in float16 on the GPU.

usage: python3 -m bench.yardsticks.dali_detection FOLDER multiscale|lsj SECONDS CORES

FOLDER has annotations.json and images/. Its settings are searched as in dali_loader.py. DALI has no
op that drops the boxes which a crop leaves empty, so those stay, and boxes stay fractions of the
picture. Prints a line of JSON.
"""

import functools
import sys
from typing import Any

from nvidia import dali
from nvidia.dali import fn, types

from bench.yardsticks.dali_loader import MEAN, QUEUE_DEPTH, STD, Settings, report_best

BATCH_SIZE = 32
SIDE = 1024
FILL = (123, 117, 104)

normalize = functools.partial(
    fn.crop_mirror_normalize,
    mean=[255 * each for each in MEAN],
    std=[255 * each for each in STD],
    dtype=types.FLOAT16,
)


def multiscale(files: Any, images: Any, boxes: Any, mirror: Any) -> tuple[Any, Any]:
    shorter = fn.random.uniform(values=[float(side) for side in range(480, 801, 32)])
    images = fn.resize(
        images, resize_shorter=shorter, max_size=1333, interp_type=types.INTERP_TRIANGULAR
    )
    return fn.pad(normalize(images, mirror=mirror), axes=(1, 2), align=32), boxes


def large_scale_jitter(files: Any, images: Any, boxes: Any, mirror: Any) -> tuple[Any, Any]:
    """Resizes only the window that the crop keeps."""
    size = fn.cast(fn.peek_image_shape(files)[:2], dtype=types.FLOAT)
    scaled = size * (fn.random.uniform(range=(0.1, 2.0)) * SIDE / fn.reductions.max(size))
    kept = dali.math.min(scaled, float(SIDE))
    corner = fn.random.uniform(range=(0.0, 1.0), shape=[2]) * (scaled - kept)
    images = fn.resize(
        images,
        size=kept,
        roi_start=corner / scaled,
        roi_end=(corner + kept) / scaled,
        roi_relative=True,
        interp_type=types.INTERP_TRIANGULAR,
    )
    images = normalize(
        images,
        crop=(SIDE, SIDE),
        crop_pos_x=0.0,
        crop_pos_y=0.0,
        out_of_bounds_policy="pad",
        fill_values=[(each / 255 - m) / s for each, m, s in zip(FILL, MEAN, STD, strict=True)],
        mirror=mirror,
    )
    factor, shift = (fn.stack(each[1], each[0], each[1], each[0]) for each in (scaled, corner))
    return images, dali.math.clamp((boxes * factor - shift) / SIDE, 0.0, 1.0)


RECIPES = {"multiscale": multiscale, "lsj": large_scale_jitter}


def make_pipeline(folder: str, recipe: str, settings: Settings) -> Any:
    pipeline = dali.Pipeline(BATCH_SIZE, settings.threads, 0, prefetch_queue_depth=QUEUE_DEPTH)
    with pipeline:
        files, boxes, labels = fn.readers.coco(
            file_root=f"{folder}/images",
            annotations_file=f"{folder}/annotations.json",
            ltrb=True,
            ratio=True,
            shuffle_after_epoch=True,
            prefetch_queue_depth=QUEUE_DEPTH,
        )
        images = fn.decoders.image(
            files,
            device="mixed",
            hw_decoder_load=settings.hw_decoder_load,
            hybrid_huffman_threshold=settings.hybrid_huffman_threshold,
        )
        mirror = fn.random.coin_flip()
        images, boxes = RECIPES[recipe](files, images, boxes, mirror)
        boxes = fn.bb_flip(boxes, ltrb=True, horizontal=mirror)
        pipeline.set_outputs(images, fn.pad(boxes).gpu(), fn.pad(labels).gpu())
    pipeline.build()
    return pipeline


def main(folder: str, recipe: str, seconds: str, cores: str) -> None:
    make = functools.partial(make_pipeline, folder, recipe)
    report_best(make, f"{folder}-{recipe}", float(seconds), int(cores))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
