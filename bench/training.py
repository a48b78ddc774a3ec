"""Trains a torchvision model, fed by Stoker, by tuned PyTorch, or from a batch on the device.

usage: python3 -m bench.training FOLDER SECONDS MODEL:FEED:CORES...

FEED is resident, torch or stoker; stoker-gpu and stoker-workers also set the option decode.

Each run is confined to that many cores, the training loop and the loader together. All train the
same way: bfloat16, channels last, cuDNN's tuned kernels and fused SGD. Prints a line of JSON for
each.
"""

import contextlib
import functools
import gc
import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision

import stoker as st
import stoker.torch
from bench.yardsticks import pytorch_loader as peer

Batches = Iterator[Any]
Feed = tuple[Batches, Callable[[], st.Stats] | None]

WARM_UP_STEPS = 8
"""At least; and always more than a loader has ready when it starts."""


@contextlib.contextmanager
def resident(folder: str, cores: int) -> Iterator[Feed]:
    shape = (peer.BATCH_SIZE, 3, peer.IMAGE_SIZE, peer.IMAGE_SIZE)
    images = torch.randn(shape, device=peer.DEVICE, dtype=torch.bfloat16)
    labels = torch.randint(len(os.listdir(folder)), shape[:1], device=peer.DEVICE)
    yield itertools.repeat((images.contiguous(memory_format=torch.channels_last), labels)), None


@contextlib.contextmanager
def from_stoker(folder: str, cores: int, decode: Any = None) -> Iterator[Feed]:
    """With every other option at its default."""
    crop = st.RandomResizedCrop(peer.IMAGE_SIZE)
    normalize = st.Normalize(dtype="bfloat16", layout="channels_last")
    pipeline = (
        st.Pipeline(st.ImageFolder(folder))
        .field("image", st.DecodeImage(), crop, st.RandomFlip(), normalize)
        .field("label")
        .shuffle()
        .batch(peer.BATCH_SIZE, "discard")
    )
    with stoker.torch.DataLoader(pipeline, device=peer.DEVICE, decode=decode) as loader:
        if len(loader) == 0:
            sys.exit(f"expected at least {peer.BATCH_SIZE} images, found {len(loader.dataset)}")
        yield itertools.chain.from_iterable(itertools.repeat(loader)), loader.stats


@contextlib.contextmanager
def from_torch(folder: str, cores: int) -> Iterator[Feed]:
    landing = peer.Landing(None, torch.channels_last)
    with peer.open_loader(folder, peer.tuned_recipe(), cores) as batches:
        yield itertools.starmap(landing.land, batches), None


FEEDS: dict[str, Callable[[str, int], contextlib.AbstractContextManager[Feed]]] = {
    "resident": resident,
    "torch": from_torch,
    "stoker": from_stoker,
    "stoker-gpu": functools.partial(from_stoker, decode="gpu"),
    "stoker-workers": functools.partial(from_stoker, decode="workers"),
}


class Trainer:
    def __init__(self, model: Any) -> None:
        self._model = model.to(peer.DEVICE, memory_format=torch.channels_last)
        self._optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
        self._loss: Any = None

    def train(self, batches: Batches, steps: int) -> None:
        for _ in range(steps):
            images, labels = next(batches)
            with torch.autocast(peer.DEVICE, torch.bfloat16):
                self._loss = torch.nn.functional.cross_entropy(self._model(images), labels)
            self._optimizer.zero_grad()
            self._loss.backward()
            self._optimizer.step()

    def wait_for_loss(self) -> float:
        return float(self._loss.item())


def confine(cores: set[int]) -> None:
    """Every thread, since CUDA and autograd have started theirs. Children inherit it."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)
    torch.set_num_threads(len(cores))


def account_of(stats: st.Stats) -> dict[str, Any]:
    """A slow run with no waiting means that the loop itself was short of a core, or of the GPU."""
    return {
        "gpu_share": stats.gpu_share,
        "gpu_seconds_per_batch": stats.gpu_seconds / stats.batches,
        "workers": stats.workers,
        "wait_seconds": stats.wait_seconds,
        "worker_cpu_seconds": stats.worker_cpu_seconds,
        "collate_seconds": stats.collate_seconds,
    }


def measure(trainer: Trainer, feed: str, folder: str, cores: int, seconds: float) -> dict[str, Any]:
    """Waits for the device only at the start and the end, as a training loop would."""
    gc.collect()  # A forked worker would die if it collected an earlier loader's pinned memory.
    with FEEDS[feed](folder, cores) as (batches, stats):
        trainer.train(batches, max(WARM_UP_STEPS, peer.PREFETCH_FACTOR * cores))
        trainer.wait_for_loss()
        before = None if stats is None else stats()
        start, steps = time.perf_counter(), 0
        while steps == 0 or time.perf_counter() - start < seconds:
            trainer.train(batches, cores)  # PyTorch's batches come in bursts, one from each worker.
            steps += cores
        loss = trainer.wait_for_loss()
        elapsed = time.perf_counter() - start
        account = account_of(stats().since(before)) if stats and before else {}
    rate = steps * peer.BATCH_SIZE / elapsed
    return {"samples_per_second": rate, "steps": steps, "seconds": elapsed, "loss": loss} | account


def parse_run(run: str, available: int) -> tuple[str, str, int]:
    model, _, rest = run.partition(":")
    feed, _, cores = rest.partition(":")
    if feed not in FEEDS or not cores.isdecimal():
        sys.exit(f"expected MODEL:FEED:CORES with a FEED of {', '.join(FEEDS)}; found {run!r}")
    if not 0 < int(cores) <= available:
        sys.exit(f"{run}: expected from 1 to {available} cores")
    return model, feed, int(cores)


def tuned_trainer(model: str, folder: str) -> Trainer:
    """In its first step cuDNN tries its kernels, which should have all the cores."""
    classes = max(1000, len(os.listdir(folder)))
    trainer = Trainer(torchvision.models.get_model(model, num_classes=classes))
    with resident(folder, 0) as (batches, _):
        trainer.train(batches, 1)
    return trainer


def main(folder: str, seconds: str, *runs: str) -> None:
    torch.backends.cudnn.benchmark = True
    available = sorted(os.sched_getaffinity(0))
    plan = [parse_run(run, len(available)) for run in runs]
    models = dict.fromkeys(model for model, _, _ in plan)
    trainers = {model: tuned_trainer(model, folder) for model in models}
    for model, feed, cores in plan:
        confine(set(available[:cores]))
        result = measure(trainers[model], feed, folder, cores, float(seconds))
        result |= {"note": f"on {cores} cores", "versions": {"PyTorch": torch.__version__}}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
