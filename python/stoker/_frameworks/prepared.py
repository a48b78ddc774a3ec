"""What Accelerate expects of a loader that has been through its `prepare`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from stoker._errors import Error, NoLengthError, PipelineError
from stoker._frameworks import callers
from stoker._frameworks.batch import Batch
from stoker._frameworks.pipeline_loader import Arrangement, PipelineLoader
from stoker._training import settings_of


def arrangement_for(accelerator: Any, loader: PipelineLoader) -> Arrangement:
    """Divides the pipeline as Accelerate would divide a loader of PyTorch's."""
    from accelerate.data_loader import prepare_data_loader

    mesh = callers.device_mesh_of(accelerator)
    # Only Accelerate knows which of its ranks share a batch, so this has it divide a stand-in.
    divided = prepare_data_loader(
        torch.utils.data.DataLoader([0]),
        num_processes=accelerator.num_processes,
        process_index=accelerator.process_index,
        **({} if mesh is None else {"torch_device_mesh": mesh}),
    ).batch_sampler
    world = getattr(divided, "num_processes", 1)

    size = None
    if accelerator.split_batches and world > 1 and loader.follows_ranks:
        whole = settings_of(loader.pipeline).get("batch_size")
        if whole is None or whole % world > 0:
            found = "batch_tokens" if whole is None else f"a batch size of {whole}"
            raise PipelineError(f"split_batches: {found} cannot be divided among {world} ranks")
        size = whole // world
    return Arrangement(
        ranks=(getattr(divided, "process_index", 0), world),
        device=_name_of(accelerator.device) if accelerator.device_placement else None,
        batch_size=size,
        last="wrap" if accelerator.even_batches else None,
    )


def _name_of(device: torch.device) -> str:
    if device.type != "cuda":
        return "cpu"
    return f"cuda:{torch.cuda.current_device() if device.index is None else device.index}"


class Progress:
    """What `accumulate` and `gather_for_metrics` read of the loop that is running."""

    def __init__(self, accelerator: Any) -> None:
        self.accelerator = accelerator
        self.is_at_end = False

        self.remainder = -1
        """The rows of the last gathered batch that are not repeats. All of them if under 1."""

    @property
    def end_of_dataloader(self) -> bool:
        """Repeats are removed only at an end, and with `batch_shapes` each group has its own."""
        return self.is_at_end or (self.remainder > 0 and callers.is_gathering_for_metrics())


class PreparedLoop(Iterator[Batch]):
    def __init__(
        self, batches: Iterator[Batch], loader: PipelineLoader, progress: Progress
    ) -> None:
        self._batches, self._loader, self._progress = batches, loader, progress
        self._has_begun = False

    def __next__(self) -> Batch:
        progress, accelerator = self._progress, self._progress.accelerator
        if not self._has_begun:
            callers.set_active(accelerator, progress, is_active=True)
            progress.is_at_end, progress.remainder, self._has_begun = False, -1, True
        try:
            batch = next(self._batches)
        except StopIteration:
            callers.set_active(accelerator, progress, is_active=False)
            raise
        progress.is_at_end = batch.state.epoch != batch.epoch
        may_be_short = progress.is_at_end or batch.state.batch_shapes
        progress.remainder = self._remainder(batch) if may_be_short else -1
        if accelerator.device_placement and accelerator.device != self._loader.device:
            return batch.to(accelerator.device, non_blocking=accelerator.non_blocking)
        return batch

    def _remainder(self, batch: Batch) -> int:
        loader = self._loader
        ends_in_repeats = loader.last_batch in ("wrap", "even")
        if loader.stride is None or not (ends_in_repeats or self._is_one_short_batch()):
            return -1
        if loader.loader.is_stream:  # A rank knows only its own part of the step.
            rows = len(set(batch.index.tolist())) if ends_in_repeats else len(batch.index)
            return rows % loader.stride if loader.shard.world == 1 else -1
        taken = loader.state_before_batch.position if batch.step > 0 else 0
        reached = loader.loader.samples if self._progress.is_at_end else batch.state.position
        return (reached - taken) % loader.stride

    def _is_one_short_batch(self) -> bool:
        """The Trainer repeats a batch's loss for a full batch, and relies on the remainder."""
        return self._loader.last_batch == "keep" and self._loader.shard.world == 1


class Steps:
    """A prepared loader's `batch_sampler`.

    `skip_first_batches` makes a loader of PyTorch's from a loader's `dataset` and `batch_sampler`.
    So this yields steps, and the dataset turns each step into its batch.
    """

    even_batches = True

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def set_epoch(self, epoch: int) -> None:
        self._owner.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self._owner)

    def __iter__(self) -> Iterator[Step]:
        step = Step(self._owner)
        try:
            numbers: Iterable[int] = range(len(self))
        except NoLengthError:  # The loop ends when a step finds no batch.
            numbers = itertools.count()
        for step.number in numbers:
            yield step
        if step.batches is not None:
            next(step.batches, None)


class Step:
    """The step that a loop over `Steps` has reached."""

    def __init__(self, owner: Any) -> None:
        self.number = 0
        self.batches: Iterator[Batch] | None = None
        self._owner = owner
        self._due = 0

    def take(self) -> Batch:
        if self.batches is None:
            self.batches = self._owner.loop(self.number)
        elif self.number != self._due:
            raise Error("a pipeline's batches cannot be divided again; prepare its loader once")
        self._due = self.number + 1
        return next(self.batches)
