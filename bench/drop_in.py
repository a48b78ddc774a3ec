"""Times PyTorch's DataLoader and Stoker's on the same unchanged datasets.

usage: python -m bench.drop_in IMAGE_FOLDER [--workers N] [--seconds S] [--only WORKLOAD...]

Every batch ends on the GPU, if there is one. Prints a line of JSON for each workload and loader.
"""

import argparse
import gc
import itertools
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ImageOps
from torchvision import datasets, transforms

import stoker.torch
from bench.harness.dataset import prepare_dataset

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PHOTOS_IN_EPOCH = 50_000

Workload = tuple[Any, dict[str, Any]]
"""A dataset, and the arguments to load it with."""


def add_border(image: Any) -> Any:
    """A transform that Stoker does not know."""
    return ImageOps.expand(ImageOps.crop(image, 4), 4)


def photos(folder: Path, *custom: Callable[[Any], Any]) -> Any:
    steps = [
        transforms.RandomResizedCrop(224),
        *custom,
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    dataset = datasets.ImageFolder(folder, transforms.Compose(steps))
    dataset.samples *= max(1, PHOTOS_IN_EPOCH // len(dataset))
    return dataset


class Tokens:
    """Tokenised texts as lists, which is how a Hugging Face dataset returns them."""

    def __init__(self) -> None:
        generator = np.random.default_rng(0)
        self._ends = generator.lognormal(4.5, 0.7, 200_000).clip(8, 512).astype(int).cumsum()
        self._tokens = generator.integers(0, 50_000, self._ends[-1], np.int32)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> dict[str, Any]:
        tokens = self._tokens[self._ends[index] : self._ends[index + 1]]
        return {"input_ids": tokens.tolist(), "label": index % 2}


class Streamed(torch.utils.data.IterableDataset[Any]):  # type: ignore[misc]
    """Reads a dataset from start to end, each worker its own part."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        info = torch.utils.data.get_worker_info()
        first, step = (0, 1) if info is None else (info.id, info.num_workers)
        for index in range(first, len(self._dataset), step):
            yield self._dataset[index]


def pad(samples: list[dict[str, Any]]) -> list[Any]:
    rows = [torch.tensor(sample["input_ids"]) for sample in samples]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
    return [ids.clamp(min=0), (ids >= 0).long(), torch.tensor([each["label"] for each in samples])]


def workloads(folder: Path) -> dict[str, Callable[[], Workload]]:
    def table() -> Any:
        return torch.utils.data.TensorDataset(torch.randn(200_000, 64), torch.arange(200_000))

    return {
        "image_folder": lambda: (photos(folder), {"batch_size": 256}),
        "custom_transform": lambda: (photos(folder, add_border), {"batch_size": 64}),
        "padded_text": lambda: (Tokens(), {"batch_size": 32, "collate_fn": pad}),
        "tensor_dataset": lambda: (table(), {"batch_size": 256}),
        "streamed_photos": lambda: (Streamed(photos(folder)), {"batch_size": 64}),
        "streamed_text": lambda: (Streamed(Tokens()), {"batch_size": 32, "collate_fn": pad}),
    }


def rows_of(loader: Any) -> Iterator[int]:
    while True:
        for batch in loader:
            yield len([tensor.to(DEVICE, non_blocking=True) for tensor in batch][-1])


def measure(make: Any, workload: Workload, workers: int, seconds: float) -> dict[str, Any]:
    dataset, arguments = workload
    shuffle = not isinstance(dataset, Streamed)
    began = time.perf_counter()
    loader = make(
        dataset, shuffle=shuffle, num_workers=workers, pin_memory=DEVICE == "cuda", **arguments
    )
    steps = rows_of(loader)
    next(steps)
    first = time.perf_counter() - began

    def run(least_rounds: int, least_seconds: float) -> float:
        """Workers finish their batches together, so only whole rounds are counted."""
        start, rows = time.perf_counter(), 0
        for rounds in itertools.count(1):
            rows += sum(itertools.islice(steps, max(1, workers)))
            if rounds >= least_rounds and time.perf_counter() - start >= least_seconds:
                break
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        return rows / (time.perf_counter() - start)

    run(2, 0.75 * seconds)
    rate = run(2, seconds)
    steps = rows_of(loader)  # Closing the old one would not end its loop in every Python.
    began = time.perf_counter()
    next(iter(loader))
    result: dict[str, Any] = {
        "samples_per_second": round(rate),
        "first_batch_seconds": round(first, 3),
        "next_epoch_seconds": round(time.perf_counter() - began, 3),
    }
    if isinstance(loader, stoker.torch.DataLoader):
        result |= {"native": loader.native, "transfer": loader.stats().transfer}
        loader.close()  # So that the next one starts its own workers.
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--files", type=int, default=2000, help="the least separate image files")
    parser.add_argument("--only", nargs="+", choices=list(workloads(Path())))
    options = parser.parse_args()
    torch.zeros(1, device=DEVICE)
    with tempfile.TemporaryDirectory() as copies:
        folder, _ = prepare_dataset(options.folder, options.files, Path(copies))
        for name, make_workload in workloads(folder).items():
            if options.only and name not in options.only:
                continue
            workload, rates = make_workload(), []
            for library in (torch.utils.data, stoker.torch):
                result = measure(library.DataLoader, workload, options.workers, options.seconds)
                rates.append(result["samples_per_second"])
                labels = {"workload": name, "loader": library.__name__, "workers": options.workers}
                speed = {"times_pytorch": round(rates[-1] / rates[0], 2)}
                print(json.dumps(labels | result | speed), flush=True)
                gc.collect()


if __name__ == "__main__":
    main()
