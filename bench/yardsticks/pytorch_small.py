"""PyTorch's DataLoader on small samples held in memory, ending on the GPU if there is one.

usage: pytorch_small.py SECONDS cifar|tokens:WORKERS:FILE...

Each is the usual way: for CIFAR, torchvision's transforms on Pillow images, as its dataset has
them; for tokens, a list of tensors and pad_sequence. Prints a line of JSON for each loader.
"""

import functools
import gc
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

BATCH_SIZE = 256
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Workload = tuple[Any, Callable[[Any], Any] | None]
"""A dataset, and how to collate it."""


class Cifar:
    def __init__(self, file: str) -> None:
        records = np.fromfile(file, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
        self._labels = records[:, 0].tolist()
        self._images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy()
        self._transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
            ]
        )

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self._transform(Image.fromarray(self._images[index])), self._labels[index]


def pad(rows: list[Any]) -> tuple[Any, Any]:
    lengths = torch.tensor([len(row) for row in rows])
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), lengths


@functools.cache
def workload(name: str, file: str) -> Workload:
    if name == "cifar":
        return Cifar(file), None
    lines = Path(file).read_text().splitlines()
    return [torch.tensor(json.loads(line)["tokens"]) for line in lines], pad


def measure(
    dataset: Any, collate: Callable[[Any], Any] | None, workers: int, seconds: float
) -> float:
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_size=BATCH_SIZE,
        sampler=torch.utils.data.RandomSampler(dataset, num_samples=10**9),
        num_workers=workers,
        collate_fn=collate,
        pin_memory=DEVICE == "cuda",
        multiprocessing_context="fork",
    )
    batches = iter(loader)

    def rate_over(duration: float) -> float:
        """In whole rounds, of two batches from each worker."""
        start, rounds = time.perf_counter(), 0
        while rounds == 0 or time.perf_counter() - start < duration:
            for _ in range(2 * workers):
                for tensor in next(batches):
                    tensor.to(DEVICE, non_blocking=True)
            rounds += 1
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        return rounds * 2 * workers * BATCH_SIZE / (time.perf_counter() - start)

    rate_over(0.5)
    return rate_over(seconds)


def main(seconds: str, *loaders: str) -> None:
    for loader in loaders:
        name, workers, file = loader.split(":", 2)
        gc.collect()  # A forked worker would die if it collected an earlier loader's pinned memory.
        rate = measure(*workload(name, file), int(workers), float(seconds))
        versions = {"PyTorch": torch.__version__}
        print(json.dumps({"samples_per_second": rate, "versions": versions}), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
