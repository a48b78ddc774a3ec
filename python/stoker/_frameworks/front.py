"""What `stoker.torch.DataLoader` does when it is given a pipeline.

Lightning and Fabric make a loader anew in order to give it their ranks, and Accelerate is asked to
keep it as it is. Either way the workers are those of one `PipelineLoader`, and each `DataLoader`
over it has a `Front` with its own arrangement.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, SupportsIndex

import torch
from torch.utils import data

from stoker import _training
from stoker._frameworks import callers
from stoker._frameworks.batch import Batch
from stoker._frameworks.pipeline_loader import Arrangement, PipelineLoader
from stoker._frameworks.prepared import PreparedLoop, Progress, Step, Steps, arrangement_for
from stoker._frameworks.stretches import EqualEpochs, Rest
from stoker._frameworks.unprepared import UnpreparedLength
from stoker._loader import Loader
from stoker._records import Shard, State, Stats


class Samples(_training.Samples):
    def __init__(self, front: Front) -> None:
        super().__init__(front.loader)
        self._front = front

    def __getitems__(self, step: Step) -> Batch:
        if not isinstance(step, Step):
            raise TypeError("a pipeline's samples can be read only by looping over its loader")
        return step.take()


class Sampler(_training.Sampler):
    def __init__(self, front: Front) -> None:
        super().__init__(front.arranged)
        self._front = front

    def set_epoch(self, epoch: SupportsIndex) -> None:
        # Fabric numbers its loops from 0, even after a state was loaded.
        if callers.is_fabric_counting_loops():
            return
        is_stale = self._front.arranged.is_held_from_other_epoch(operator.index(epoch))
        self._front.set_epoch(epoch)
        callers.restart_lightning_epoch(is_stale=is_stale)

    def __len__(self) -> int:
        is_for_all = callers.is_lightning_wrapping_sampler()
        return self._loader.samples_in_epoch() if is_for_all else super().__len__()


class Front:
    def __init__(self, loader: PipelineLoader, arrangement: Arrangement | None = None) -> None:
        self._loader = loader
        self._arrangement = arrangement or Arrangement()
        self._progress: Progress | None = None
        self._unprepared = UnpreparedLength()
        self._equal_epochs: EqualEpochs | None = None
        self._skips_padding = False

    @staticmethod
    def rebuilt_with(sampler: Any) -> Front | None:
        """The front for a loader that Lightning or Fabric makes anew with this sampler, if any."""
        if isinstance(sampler, Sampler):
            return sampler._front
        if isinstance(inner := callers.sampler_inside(sampler), Sampler):
            # Predictions are not gathered in step, and none may be repeated or invented.
            predicts, old = callers.is_for_predicting(sampler), inner._front
            ranks, last = (sampler.rank, sampler.num_replicas), None if predicts else "even"
            front = Front(old._loader, replace(old._arrangement, ranks=ranks, last=last))
            front._skips_padding = predicts
            return front
        if type(sampler) is data.SequentialSampler and isinstance(sampler.data_source, Samples):
            old = sampler.data_source._front
            return Front(old._loader, replace(old._arrangement, is_unshuffled=True))
        return None

    @property
    def arranged(self) -> PipelineLoader:
        self._loader.arrangement = self._arrangement
        return self._loader

    @property
    def loader(self) -> Loader:
        return self._loader.loader

    @property
    def shard(self) -> Shard:
        return self._loader.shard

    @property
    def device(self) -> torch.device:
        return self._loader.device

    @property
    def next_epoch(self) -> int:
        return self._loader.next_epoch

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def stats(self) -> Stats:
        return self._loader.stats()

    def close(self) -> None:
        self._loader.close()

    def attributes(self) -> dict[str, Any]:
        """The attributes of PyTorch's loader, which the frameworks read."""
        loader = self.arranged
        loader.keep_up()
        found = {
            "dataset": Samples(self),
            "sampler": Sampler(self),
            "batch_sampler": None,
            "batch_size": loader.batch_size,
            "drop_last": loader.last_batch == "discard",
            "num_workers": loader.stats().workers,
            "collate_fn": None,
            "generator": None,
            "in_order": True,
            "persistent_workers": False,
            "pin_memory": False,
            "pin_memory_device": "",
            "prefetch_factor": None,
            "timeout": 0,
            "worker_init_fn": None,
        }
        if self._progress is None:
            return found
        # These make the loader that `skip_first_batches` builds take its batches from this one.
        found |= {"batch_sampler": Steps(self), "num_workers": 0, "collate_fn": _unchanged}
        return found | {
            "total_batch_size": loader.stride,
            "total_dataset_length": None if loader.loader.is_stream else loader.loader.samples,
            "use_stateful_dataloader": self._progress.accelerator.use_stateful_dataloader,
        }

    def prepare(self) -> bool:
        """Joins the `Accelerator` that is preparing this loader, if any. True once it has one."""
        if (accelerator := callers.preparing_accelerator()) is not None:
            self._unprepared.refuse_preparing()
            self._arrangement = arrangement_for(accelerator, self._loader)
            self._progress = Progress(accelerator)
        return self._progress is not None

    def set_epoch(self, epoch: SupportsIndex) -> None:
        if self._equal_epochs is None:
            self.arranged.set_epoch(epoch)
        else:
            self._equal_epochs.next_loop = operator.index(epoch)

    def load_state_dict(self, state: Mapping[str, Any] | State) -> None:
        self.arranged.load_state_dict(state)

    def __len__(self) -> int:
        loader = self.arranged
        steps = len(loader)
        if loader.length_varies and callers.is_lightning_counting_batches():
            # Lightning reads a length only once. Without one, it runs each epoch to its end.
            raise TypeError("the number of batches differs from epoch to epoch")
        if loader.length_varies and callers.is_trainer_planning():
            self._equal_epochs = self._equal_epochs or EqualEpochs(loader)
        if self._equal_epochs is not None:
            return self._equal_epochs.length
        return self._unprepared.length(loader, steps) if self._awaits_preparing() else steps

    def __iter__(self) -> Iterator[Batch]:
        return self.loop(0)

    def loop(self, first_step: int) -> Iterator[Batch]:
        loader = self.arranged
        if self._equal_epochs is not None:
            batches = self._equal_epochs.loop(first_step)
        else:
            batches = Rest(loader, first_step) if first_step > 0 else iter(loader)
        if self._progress is not None:
            return PreparedLoop(batches, loader, self._progress)
        if self._skips_padding:
            return filter(lambda batch: batch.valid > 0 or batch.errors, batches)
        return self._unprepared.watch(batches) if self._awaits_preparing() else batches

    def _awaits_preparing(self) -> bool:
        is_divided = self._loader.follows_ranks and self._loader.shard.world > 1
        is_arranged = self._arrangement.ranks is not None
        return is_divided and not is_arranged and callers.has_accelerator()


def _unchanged(batch: Batch) -> Batch:
    return batch
