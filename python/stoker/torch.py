"""A loader that fits a PyTorch training loop."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import torch

import stoker
from stoker._code.public import MapStyle, is_dataset
from stoker._code.torch_arguments import Arguments
from stoker._code.torch_batches import DatasetBatches
from stoker._loader import launcher_shard, plain_options, shard_of
from stoker._training import Fields, TrainingLoader

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from stoker._records import AnyPath

__all__ = ["Batch", "DataLoader"]

# Without this, `torch.load` would refuse a checkpoint that holds a `batch.state`.
if hasattr(torch.serialization, "add_safe_globals"):
    torch.serialization.add_safe_globals([stoker.State])


class Batch(Fields):
    """A batch's tensors in the pipeline's order. It unpacks, and is also indexed by name."""

    def to(self, *arguments: Any, **keywords: Any) -> Self:
        """A batch with `torch.Tensor.to` of each tensor. `index` stays on the host."""
        moved = type(self)(
            value.to(*arguments, **keywords) if isinstance(value, torch.Tensor) else value
            for value in self
        )
        vars(moved).update(vars(self))
        return moved


def _ranks() -> tuple[int, int] | None:
    """The rank and the world size of `torch.distributed`, or None if it is not initialised."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def _on_this_machine(shard: stoker.Shard, launcher: stoker.Shard) -> stoker.Shard:
    """Guesses the local rank where the launcher sets none, as with `mp.spawn` and Lightning.

    The guess is that each rank on a machine has one of its GPUs.
    """
    ranks = _ranks()
    if ranks is None or (launcher.local_rank >= 0 and launcher.world == ranks[1]):
        return shard
    rank, world = ranks
    gpus = torch.cuda.device_count()
    if min(world, gpus) < 2 or shard != replace(launcher, rank=shard.rank, world=shard.world):
        return shard
    return replace(shard, local_rank=rank % gpus, local_world=min(world, gpus))


def _refuse_unusable_gpu() -> None:
    """Raises if PyTorch was built for CUDA and the machine has a GPU, yet CUDA does not start."""
    if torch.version.cuda is None or torch.cuda.device_count() == 0:
        return
    try:
        torch.cuda.init()
    except RuntimeError as error:
        raise stoker.DeviceError(
            f"PyTorch {torch.__version__} cannot use the GPU: {error} (to do without it, set the "
            'device to "cpu")'
        ) from error


def _with_shard_and_device(
    options: dict[str, Any], sampler_shard: stoker.Shard | None = None
) -> dict[str, Any]:
    """Fills in the shard and the device from PyTorch, unless the options give them."""
    if "shard" in options:
        shard = options["shard"]
    elif sampler_shard is not None:
        shard = sampler_shard
    elif ranks := _ranks():
        shard = shard_of(*ranks)
    else:
        shard = stoker.Shard.from_environment()
    shard = _on_this_machine(shard, stoker.Shard() if "shard" in options else launcher_shard())

    device = options["device"]
    if device != "cpu" and not torch.cuda.is_available():
        if device.startswith("cuda"):
            raise stoker.DeviceError(
                f"device {device} is of no use to PyTorch {torch.__version__}, which finds no GPU "
                '(install a PyTorch with CUDA, or set the device to "cpu")'
            )
        if device == "auto":
            _refuse_unusable_gpu()
            device = "cpu"
    elif device == "auto":
        device = "cuda"  # PyTorch has a GPU, so a Stoker that cannot use it must say so.
    if device == "cuda" and torch.cuda.is_initialized():
        current = torch.cuda.current_device()
        if current == 0 and max(shard.local_rank, 0) % torch.cuda.device_count() != 0:
            warnings.warn(
                f"local rank {shard.local_rank} loads onto cuda:0, which is PyTorch's current GPU; "
                "call torch.cuda.set_device first, or give the loader a device",
                stacklevel=3,
            )
        # The local rank only picks the GPU.
        shard = replace(shard, local_rank=current)
    return options | {"shard": shard, "device": device}


class DataLoader(TrainingLoader[Any]):
    """Loads batches as PyTorch tensors. Each loop over it runs one epoch.

    That is the epoch that was set or loaded, or else the next one.

    It takes a pipeline or a pipeline file, and then yields `Batch`. It also takes a map-style
    dataset with PyTorch's arguments, and batches then have the samples' structure.

    Ranks are those of `torch.distributed`, or else the launcher's. Tensors are on PyTorch's current
    GPU, if there is one, and ready for its current stream.

    With `zero_copy`, tensors share the loader's memory instead of being copies. At most `prefetch +
    1` batches can then be alive, and their tensors are safe only on the stream that was current
    when they were taken.
    """

    device: torch.device

    def __init__(
        self,
        dataset: stoker.Pipeline | AnyPath | MapStyle,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[list[int]] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[Any], object] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        *,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: object = None,
        generator: torch.Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        on_error: Literal["raise", "replace", "mask"] = "raise",
        zero_copy: bool = False,
        **options: Unpack[stoker.Options],
    ) -> None:
        """docs/getting-started/from-pytorch.md says what each of PyTorch's arguments does here."""
        plain = plain_options("DataLoader", options)
        if plain.get("timeout") == 0:
            del plain["timeout"]
        if num_workers is not None and plain.setdefault("workers", num_workers) != num_workers:
            raise TypeError("num_workers and workers are one option; give either")
        arguments = Arguments(
            batch_size=batch_size,
            shuffle=shuffle,
            sampler=sampler,
            batch_sampler=batch_sampler,
            collate_fn=collate_fn,
            drop_last=drop_last,
            worker_init_fn=worker_init_fn,
            generator=generator,
            seed=seed,
            on_error=on_error,
        )
        start = super().__init__
        given: Any = dataset
        self._batches = DatasetBatches(given, arguments, plain) if is_dataset(given) else None
        sampler_shard = None if self._batches is None else self._batches.sampler_shard
        self._follows_ranks = "shard" not in plain and sampler_shard is None
        if self._batches is None:
            arguments.refuse_for_pipeline()
            start(given, _with_shard_and_device(plain))
        else:
            placed = _with_shard_and_device(plain, sampler_shard)
            self._batches.open(
                lambda pipeline: start(pipeline, placed), self.close, placed["shard"].world
            )
            self.dataset, self.batch_size = dataset, arguments.batch_size
        self.device = torch.device(self.loader.device)
        self.zero_copy = zero_copy
        self._given_sampler = None if self._batches is None else self._batches.epoch_sampler
        self._sampler_epoch = 0

    @property
    def num_workers(self) -> int:
        return self.stats().workers

    @property
    def drop_last(self) -> bool:
        if self._batches is not None:
            return self._batches.drop_last
        return bool(self._settings.get("last_batch") == "discard")

    def __len__(self) -> int:
        return 0 if self._is_empty else super().__len__()

    @property
    def _is_empty(self) -> bool:
        return self._batches is not None and self._batches.is_empty

    def _begin(self) -> stoker.Epoch | None:
        ranks, ours = _ranks(), (self.shard.rank, self.shard.world)
        if self._follows_ranks and ranks not in (None, ours):
            raise stoker.Error(
                f"this loader was made with (rank, world) = {ours}, but torch.distributed now has "
                f"{ranks}, so samples would be repeated or lost; make it after init_process_group "
                "(with Lightning, in train_dataloader), or give it the shard that you mean"
            )
        sampler = self._given_sampler
        if sampler is not None and sampler.epoch != self._sampler_epoch:
            self.set_epoch(sampler.epoch)
        return None if self._is_empty else super()._begin()

    def _advance_to(self, epoch: int) -> None:
        super()._advance_to(epoch)
        if self._given_sampler is not None:
            # Keep the sampler at our next epoch, so that `_begin` can tell if the user calls its
            # `set_epoch`.
            self._given_sampler.epoch = self._sampler_epoch = epoch

    def _stream(self) -> int | None:
        if self.device.type == "cpu":
            return None
        return int(torch.cuda.current_stream(self.device).cuda_stream)

    def _convert(self, batch: stoker.Batch) -> Any:
        # The copies are queued on this stream, so the loader must wait for it before reusing the
        # memory.
        batch.record_stream(self._stream())
        if self._batches is not None:
            return self._batches.convert(batch, lambda name: self._field(batch, name))
        values = [self._field(batch, name) for name in batch.fields]
        return Batch._of(batch, values, torch.from_numpy(batch.index))

    def _field(self, batch: stoker.Batch, name: str) -> Any:
        if not batch.has_tensor(name):
            return batch.bytes(name)
        tensor = torch.from_dlpack(batch._lease.capsule(name, False, False))
        return tensor if self.zero_copy else tensor.clone()
