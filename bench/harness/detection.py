"""Detection recipes on photos of COCO's size, and aspect groups of about one megapixel."""

import functools
import io
import itertools
import json
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .dataset import list_images
from .plan import Contender, Job, Program, Setup
from .programs import confined_stoker, needs_dali, needs_pillow, needs_pytorch, python_module
from .recipes import Pipeline, made_once

_BATCHES = {"batch_size": 32, "shuffle": True, "seed": 42, "last_batch": "discard"}
_NORMALIZE = {"op": "normalize", "dtype": "bfloat16"}

Size = tuple[int, int]
"""Width and height."""

_COCO_SIZES = [(640, 480), (640, 427), (480, 640), (640, 480), (640, 426), (427, 640), (500, 375)]
_LARGE_SIZES = [(2048, 1536), (1920, 1080), (1365, 2048), (2304, 1728), (1600, 1600), (2160, 1440)]
_MOST_OBJECTS = 14  # So there are 7 on average, as in COCO.

_RESIZES: dict[str, list[dict[str, Any]]] = {
    "multiscale": [
        {"op": "random_shortest_size", "min_size": list(range(480, 801, 32)), "max_size": 1333}
    ],
    "lsj": [
        {"op": "scale_jitter", "target_size": 1024},
        {"op": "fixed_size_crop", "size": 1024, "fill": [123, 117, 104]},
    ],
}


def _tiled(photos: list[Path], size: Size, seed: int) -> bytes:
    """Tiles photos at their own size. An enlarged one would be too quick to decode."""
    from PIL import Image

    picture, choose = Image.new("RGB", size), random.Random(seed).choice
    for corner in itertools.product(range(0, size[0], 330), range(0, size[1], 330)):
        with Image.open(choose(photos)) as photo:
            picture.paste(photo.convert("RGB"), corner)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


def _photo_set(setup: Setup, name: str, sizes: list[Size], *, distinct: int, count: int) -> Path:
    """A folder with images/, which cycles through `distinct` pictures, and annotations.json."""

    def make(folder: Path) -> None:
        tiled = functools.partial(_tiled, list_images(setup.images))
        seeds = range(min(distinct, count // 16))
        with ThreadPoolExecutor() as pool:
            files = list(pool.map(tiled, itertools.cycle(sizes), seeds))
        (folder / "images").mkdir()
        draw = random.Random(0)
        images: list[dict[str, Any]] = []
        objects: list[dict[str, Any]] = []
        for number in range(count):
            kind = number % len(files)
            width, height = sizes[kind % len(sizes)]
            (folder / f"images/{number}.jpg").write_bytes(files[kind])
            images += [
                {"id": number, "file_name": f"{number}.jpg", "width": width, "height": height}
            ]
            for _ in range(draw.randint(0, _MOST_OBJECTS)):
                w, h = (side * draw.uniform(0.03, 0.6) for side in (width, height))
                box = [draw.uniform(0, width - w), draw.uniform(0, height - h), w, h]
                label = draw.randint(1, 80)
                objects += [
                    {"id": len(objects), "image_id": number, "category_id": label, "bbox": box}
                ]
        categories = [{"id": label, "name": str(label)} for label in range(1, 81)]
        whole = {"images": images, "annotations": objects, "categories": categories}
        (folder / "annotations.json").write_text(json.dumps(whole))

    return made_once(setup, name, make)


def _folder_for(recipe: str, setup: Setup) -> Path:
    if recipe == "aspect":
        return _photo_set(
            setup, "large", _LARGE_SIZES, distinct=48, count=max(96, setup.files // 8)
        )
    return _photo_set(setup, "coco", _COCO_SIZES, distinct=252, count=max(112, setup.files // 2))


def pipeline_of(recipe: str, setup: Setup) -> Pipeline:
    source = {"type": "coco", "path": str(_folder_for(recipe, setup) / "annotations.json")}
    if recipe == "aspect":
        resize = {"op": "resize_to_batch_shape", "crop": "random"}
        ops = [{"op": "decode_image"}, resize, {"op": "random_flip"}, _NORMALIZE]
        groups = {"batch_shapes": {"resolution": 1024}, "last_batch": "keep"}
        return {"source": source, "fields": {"image": {"ops": ops}}, **_BATCHES, **groups}
    ops = [{"op": "decode_image"}, *_RESIZES[recipe], {"op": "random_flip"}, _NORMALIZE]
    fields = {
        "image": {"ops": ops + [{"op": "pad_image", "multiple_of": 32}] * (recipe != "lsj")},
        "boxes": {"follow": "image", "ops": [{"op": "as_boxes"}, {"op": "pad"}]},
        "labels": {"follow": "boxes", "ops": [{"op": "pad"}]},
    }
    return {"source": source, "fields": fields, **_BATCHES}


def _yardstick(script: str, setup: Setup, jobs: Sequence[Job]) -> list[str]:
    (job,) = jobs
    (recipe,) = job.contender.arguments
    arguments = [_folder_for(recipe, setup), recipe, setup.seconds, job.workers]
    return [*python_module(setup, f"bench.yardsticks.{script}"), *map(str, arguments)]


_PYTORCH = Program(functools.partial(_yardstick, "pytorch_detection"), extra_seconds=60)
_DALI = Program(functools.partial(_yardstick, "dali_detection"), extra_seconds=180)


def _rows(recipe: str, title: str) -> list[Contender]:
    """Their number of workers is the number of cores that the whole loader is confined to."""
    title = f"{title}, batches of {_BATCHES['batch_size']}"
    peer, program = f"torch-{recipe}", confined_stoker(functools.partial(pipeline_of, recipe))
    rows = [
        ("stoker", "Stoker", program, (), needs_pillow),
        ("torch", "PyTorch", _PYTORCH, (recipe,), needs_pytorch),
        ("dali", "DALI", _DALI, (recipe,), needs_dali),
    ]
    return [
        Contender(f"{name}-{recipe}", f"{who}, {title}", run, arguments, obstacle, yardstick=peer)
        for name, who, run, arguments, obstacle in rows
        if name != "dali" or recipe != "aspect"  # DALI cannot group by aspect ratio.
    ]


CONTENDERS = [
    *_rows("multiscale", "multi-scale"),
    *_rows("lsj", "large-scale jitter"),
    *_rows("aspect", "aspect groups"),
]
