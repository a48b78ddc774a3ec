"""The members that `stoker.torch.DataLoader` has when it was given a pipeline."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, SupportsIndex

import torch

from stoker._frameworks.batch import Batch
from stoker._frameworks.front import Front
from stoker._loader import Loader
from stoker._records import Shard, State, Stats


class PipelineMembers:
    _front: Front

    def _adopt(self, front: Front) -> None:
        self._front = front
        # Fabric copies a loader's `__dict__`, so these cannot be properties.
        vars(self).update(front.attributes())

    @property
    def loader(self) -> Loader:
        """The `stoker.Loader` underneath, for `key` and `classes`."""
        return self._front.loader.loader

    @property
    def shard(self) -> Shard:
        return self._front.loader.shard

    @property
    def device(self) -> torch.device:
        return self._front.loader.device

    @property
    def next_epoch(self) -> int:
        return self._front.loader.next_epoch

    @property
    def multiprocessing_context(self) -> None:
        return None

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate keeps a loader for which this is true, where it would otherwise rebuild it."""
        if not self._front.prepare():
            return False
        self._adopt(self._front)
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        pass

    def set_epoch(self, epoch: SupportsIndex) -> None:
        self._front.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self._front.loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any] | State) -> None:
        self._front.load_state_dict(state)

    def stats(self) -> Stats:
        return self._front.loader.stats()

    def close(self) -> None:
        self._front.loader.close()

    def __len__(self) -> int:
        return len(self._front)

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._front)

    def __repr__(self) -> str:
        return f"<stoker.torch.DataLoader: {self.loader.samples} samples, on {self.loader.device}>"
