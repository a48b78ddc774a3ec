"""PyTorch's DataLoader on a training recipe, ending in bfloat16 on the GPU if there is one.

usage: pytorch_loader.py FOLDER SECONDS stock|tuned|modern|two-view:WORKERS...

Stock is the tutorials' way: Pillow, and float32 from the workers. Tuned decodes with torchvision,
sends uint8 from the workers and normalises on the device. Modern and two-view add to tuned, and
modern also mixes on the device. Prints a line of JSON for each loader.
"""

import contextlib
import ctypes
import gc
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import PIL
import torch
import torchvision
from torchvision import transforms
from torchvision.transforms import v2

BATCH_SIZE = 256
IMAGE_SIZE = 224
PREFETCH_FACTOR = 2
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Recipe = tuple[Callable[[str], Any], Callable[[Any], Any]]
"""How to load a file, and how to transform the image."""


def stock_recipe() -> Recipe:
    crop, flip = transforms.RandomResizedCrop(IMAGE_SIZE), transforms.RandomHorizontalFlip()
    to_floats = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    return torchvision.datasets.folder.pil_loader, transforms.Compose([crop, flip, *to_floats])


def tuned_recipe() -> Recipe:
    def load(path: str) -> Any:
        content = torchvision.io.read_file(path)
        return torchvision.io.decode_image(content, torchvision.io.ImageReadMode.RGB)

    crop = v2.RandomResizedCrop(IMAGE_SIZE, antialias=True)
    return load, v2.Compose([crop, v2.RandomHorizontalFlip()])


def modern_recipe() -> Recipe:
    load, basic = tuned_recipe()
    augment = v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR)
    return load, v2.Compose([basic, augment, v2.RandomErasing(p=0.1)])


def two_view_recipe() -> Recipe:
    load, basic = tuned_recipe()

    def view(blur: float, solarize: float) -> Any:
        jitter = v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], p=0.8)
        last = [v2.RandomApply([v2.GaussianBlur(23)], p=blur), v2.RandomSolarize(128, p=solarize)]
        return v2.Compose([basic, jitter, v2.RandomGrayscale(p=0.2), *last])

    views = [view(1, 0), view(0.1, 0.2)]
    return load, lambda image: torch.stack([each(image) for each in views])


RECIPES = {
    "stock": stock_recipe,
    "tuned": tuned_recipe,
    "modern": modern_recipe,
    "two-view": two_view_recipe,
}
# Stock's warm-up alone takes seconds, and no ratio is taken against it.
SHARE_OF_SECONDS = {"stock": 0.5}


class Landing:
    """Turns what the workers send into what a model takes."""

    def __init__(self, mixed_classes: int | None, layout: Any = torch.preserve_format) -> None:
        """With `mixed_classes`, each batch gets mixup or cutmix."""
        mixes = [
            v2.MixUp(alpha=0.2, num_classes=mixed_classes),
            v2.CutMix(num_classes=mixed_classes),
        ]
        self._mix = v2.RandomChoice(mixes) if mixed_classes else lambda *batch: batch
        self._layout = layout
        self._mean = 255 * torch.tensor(MEAN, device=DEVICE).reshape(3, 1, 1)
        self._std = 255 * torch.tensor(STD, device=DEVICE).reshape(3, 1, 1)
        # Loading kernels later would stall the consumer while the workers run ahead.
        images = torch.ones((2, 3, IMAGE_SIZE, IMAGE_SIZE), dtype=torch.uint8)
        for _ in range(8):
            self.land(images, torch.ones(2, dtype=torch.int64))
        self.wait()

    def land(self, images: Any, labels: Any) -> tuple[Any, Any]:
        images = images.to(DEVICE, non_blocking=True)
        if images.dtype == torch.uint8:
            images = images.float().sub_(self._mean).div_(self._std)
        images, labels = self._mix(images, labels.to(DEVICE, non_blocking=True))
        return images.to(torch.bfloat16, memory_format=self._layout), labels

    def wait(self) -> None:
        if DEVICE == "cuda":
            torch.cuda.synchronize()


@contextlib.contextmanager
def open_loader(folder: str, recipe: Recipe, workers: int) -> Iterator[Iterator[Any]]:
    """One endless epoch, so that it never pays for restarting its workers."""
    load, transform = recipe
    finished = multiprocessing.RawValue(ctypes.c_bool, False)

    def load_until_finished(path: str) -> Any:
        if finished.value:  # Spares the wait for prefetched batches that nobody will take.
            raise RuntimeError("the measurement is over")
        return load(path)

    dataset = torchvision.datasets.ImageFolder(folder, transform, loader=load_until_finished)
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_size=BATCH_SIZE,
        sampler=torch.utils.data.RandomSampler(dataset, num_samples=10**9),
        num_workers=workers,
        prefetch_factor=PREFETCH_FACTOR,
        pin_memory=DEVICE == "cuda",
        multiprocessing_context="fork",
    )
    yield iter(loader)
    finished.value = True


def measure(
    folder: str, recipe: Recipe, workers: int, seconds: float, landing: Landing
) -> dict[str, Any]:
    created = time.perf_counter()
    with open_loader(folder, recipe, workers) as batches:
        opening = time.perf_counter() - created
        result = time_rounds(batches, landing, workers, BATCH_SIZE, seconds)
    return result | {"first_batch_seconds": opening + result["first_batch_seconds"]}


def time_rounds(
    batches: Iterator[Any], landing: Landing, workers: int, batch_size: int, seconds: float
) -> dict[str, Any]:
    """Times whole rounds, of one batch from each worker, since batches arrive in such bursts."""

    def take(count: int) -> float:
        for _ in range(count):
            landing.land(*next(batches))
        landing.wait()
        return time.perf_counter()

    created = time.perf_counter()
    first_batch = take(1) - created
    start = take(PREFETCH_FACTOR * workers - 1)  # All that was ordered before the first batch.
    rounds, elapsed = 1, take(workers) - start
    while elapsed + elapsed / rounds / 2 < seconds:  # Ends with the round nearest to `seconds`.
        rounds, elapsed = rounds + 1, take(workers) - start
    return {
        "samples_per_second": rounds * workers * batch_size / elapsed,
        "first_batch_seconds": first_batch,
        "workers": workers,
        "rounds": rounds,
        "seconds": elapsed,
        "device": DEVICE,
        "note": "batches stay on the CPU" if DEVICE == "cpu" else "",
    }


def main(folder: str, seconds: str, *loaders: str) -> None:
    versions = {"PyTorch": torch.__version__, "torchvision": torchvision.__version__}
    versions["Pillow"] = PIL.__version__
    for loader in loaders:
        name, workers = loader.split(":")
        landing = Landing(max(1000, len(os.listdir(folder))) if name == "modern" else None)
        gc.collect()  # A forked worker would die if it collected an earlier loader's pinned memory.
        duration = float(seconds) * SHARE_OF_SECONDS.get(name, 1.0)
        result = measure(folder, RECIPES[name](), int(workers), duration, landing)
        print(json.dumps(result | {"versions": versions}), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
