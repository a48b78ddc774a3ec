"""PyTorch's DataLoader on pictures of many sizes, ending in bfloat16 on the GPU if there is one.

usage: python3 -m bench.yardsticks.pytorch_detection FOLDER multiscale|lsj|aspect SECONDS CORES

FOLDER has annotations.json and images/. It is confined to that many cores, with a worker for each.
Like the tuned loader of pytorch_loader.py, it decodes with torchvision, sends uint8 from the
workers and normalises on the device. Prints a line of JSON.
"""

import collections
import json
import math
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision
from torchvision import tv_tensors
from torchvision.transforms import v2

from bench.yardsticks.pytorch_loader import DEVICE, PREFETCH_FACTOR, Landing, time_rounds

BATCH_SIZE = 32
SIDE = 1024


def read_photo(path: Path) -> Any:
    content = torchvision.io.read_file(str(path))
    return torchvision.io.decode_image(content, torchvision.io.ImageReadMode.RGB)


def fixed_size_crop(image: Any, target: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Crops a longer side at a drawn place, and pads the end of a shorter one."""
    height, width = (min(side, SIDE) for side in image.shape[1:])
    top, left = (random.randint(0, max(side - SIDE, 0)) for side in image.shape[1:])

    window, padding = (top, left, height, width), [0, 0, SIDE - width, SIDE - height]
    image = v2.functional.pad(v2.functional.crop(image, *window), padding, fill=[123, 117, 104])
    boxes = v2.functional.pad(v2.functional.crop(target["boxes"], *window), padding)
    return image, target | {"boxes": boxes}


class Detections(torch.utils.data.Dataset[Any]):  # type: ignore[misc]
    def __init__(self, folder: Path, recipe: str) -> None:
        whole = json.loads((folder / "annotations.json").read_text())
        self.folder, self.images = folder / "images", whole["images"]
        self.objects = collections.defaultdict(list)
        for each in whole["annotations"]:
            self.objects[each["image_id"]].append(each)
        resize = [v2.RandomShortestSize(list(range(480, 801, 32)), 1333)]
        if recipe == "lsj":
            resize = [v2.ScaleJitter((SIDE, SIDE)), fixed_size_crop]
        self.transform = v2.Compose(
            [*resize, v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes()]
        )

    def __getitem__(self, index: int) -> Any:
        image = read_photo(self.folder / self.images[index]["file_name"])
        objects = self.objects[self.images[index]["id"]]
        boxes = torch.tensor([each["bbox"] for each in objects]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        target = {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[1:]),
            "labels": torch.tensor([each["category_id"] for each in objects], dtype=torch.int64),
        }
        return self.transform(tv_tensors.Image(image), target)

    def batches(self) -> Iterator[list[int]]:
        while True:
            yield random.sample(range(len(self.images)), BATCH_SIZE)

    @staticmethod
    def collate(samples: list[Any]) -> Any:
        sides = (max(image.shape[axis] for image, _ in samples) for axis in (1, 2))
        shape = (len(samples), 3, *(math.ceil(side / 32) * 32 for side in sides))
        # As PyTorch's own collation does, it writes straight into shared memory.
        storage = torch.UntypedStorage._new_shared(math.prod(shape))
        images = torch.empty(0, dtype=torch.uint8).set_(storage).view(shape)
        for row, (image, _) in zip(images, samples, strict=True):
            row[:, : image.shape[1], : image.shape[2]] = image
        rows = [torch.cat([each["boxes"], each["labels"][:, None]], 1) for _, each in samples]
        return images, torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


class AspectGroups(torch.utils.data.Dataset[Any]):  # type: ignore[misc]
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "images"
        self.images = json.loads((folder / "annotations.json").read_text())["images"]
        shapes = [(side, SIDE * SIDE // side // 64 * 64) for side in range(512, 2049, 64)]

        def nearest(ratio: float) -> tuple[int, int]:
            return min(shapes, key=lambda shape: abs(math.log(shape[0] / shape[1] / ratio)))

        self.shapes = [nearest(each["height"] / each["width"]) for each in self.images]

    def __getitem__(self, index: int) -> Any:
        image, shape = read_photo(self.folder / self.images[index]["file_name"]), self.shapes[index]
        scale = max(shape[0] / image.shape[1], shape[1] / image.shape[2])
        image = v2.functional.resize(image, [round(side * scale) for side in image.shape[1:]])
        return v2.RandomHorizontalFlip()(v2.RandomCrop(shape)(image)), index

    def batches(self) -> Iterator[list[int]]:
        groups = collections.defaultdict(list)
        for index, shape in enumerate(self.shapes):
            groups[shape].append(index)
        while True:
            yield random.choices(groups[random.choice(self.shapes)], k=BATCH_SIZE)

    collate = None


def main(folder: str, recipe: str, seconds: str, cores: str) -> None:
    workers = int(cores)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:workers])
    dataset = AspectGroups(Path(folder)) if recipe == "aspect" else Detections(Path(folder), recipe)
    landing = Landing(None)
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_sampler=dataset.batches(),
        collate_fn=dataset.collate,
        num_workers=workers,
        prefetch_factor=PREFETCH_FACTOR,
        pin_memory=DEVICE == "cuda",
        multiprocessing_context="fork",
    )
    result = time_rounds(iter(loader), landing, workers, BATCH_SIZE, float(seconds))
    versions = {"PyTorch": torch.__version__, "torchvision": torchvision.__version__}
    print(json.dumps(result | {"versions": versions}), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
