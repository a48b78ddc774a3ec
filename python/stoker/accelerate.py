"""Keeps Stoker's speed for a dataset's loader under Accelerate.

Accelerate's `prepare` makes such a loader anew as PyTorch's. The `Accelerator` here lets it do so,
and then puts Stoker's loader in the place of PyTorch's, with the same sampler. A pipeline's loader
needs nothing from this module.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import accelerate
import torch
from accelerate.data_loader import DataLoaderDispatcher, DataLoaderShard

from stoker.torch import DataLoader

__all__ = ["Accelerator", "with_stoker"]

_T = TypeVar("_T")

_SHARED_ARGUMENTS = (
    "collate_fn",
    "generator",
    "persistent_workers",
    "pin_memory",
    "prefetch_factor",
    "timeout",
    "worker_init_fn",
)


class _InnerLoader(DataLoader[Any]):
    def load_state_dict(self, state: Any) -> None:
        if isinstance(state, Mapping):  # Accelerate adds a key of its own.
            state = {key: value for key, value in state.items() if key != "_iterator_finished"}
        super().load_state_dict(state)


class _Dispatcher(DataLoaderDispatcher):  # type: ignore[misc]
    """Rank 0 reads a batch for each rank ahead of the loop, so the state is from before those."""

    def _fetch_batches(self, iterator: Any) -> Any:
        super()._update_state_dict()
        return super()._fetch_batches(iterator)

    def _update_state_dict(self) -> None:
        if self.end_of_dataloader:
            super()._update_state_dict()

    def load_state_dict(self, state: Any) -> None:
        if self.state.process_index == 0:
            super().load_state_dict(state)


def with_stoker(prepared: _T, **options: Any) -> _T:
    """Makes Stoker load the batches of a loader that Accelerate has prepared, and returns that.

    `options` are Stoker's own keywords of `DataLoader`. A loader that dispatches the batches of a
    map-style dataset from rank 0 stays PyTorch's.
    """
    wrapper: Any = prepared
    if not isinstance(wrapper, DataLoaderShard | DataLoaderDispatcher):
        return prepared
    plain = wrapper.base_dataloader
    is_stream = isinstance(plain.dataset, torch.utils.data.IterableDataset)
    dispatches = isinstance(wrapper, DataLoaderDispatcher)
    if isinstance(plain, DataLoader) or (dispatches and not is_stream):
        return prepared
    arguments = {name: getattr(plain, name) for name in _SHARED_ARGUMENTS}
    if is_stream:
        arguments |= {"batch_size": plain.batch_size, "drop_last": plain.drop_last}
    elif plain.batch_size is None and plain.batch_sampler is not None:
        arguments["batch_sampler"] = plain.batch_sampler
    else:
        arguments |= {name: getattr(plain, name) for name in ("batch_size", "sampler", "drop_last")}
    # PyTorch's default of 0 says nothing against Stoker's own workers, which run no Python.
    arguments["num_workers"] = plain.num_workers or None
    device = wrapper.state.device if dispatches else wrapper.device
    is_on_gpu = device is not None and torch.device(device).type == "cuda"
    options.setdefault("device", device if is_on_gpu else "cpu")
    if dispatches:  # The wrapper's own `__class__` is a property.
        vars(object)["__class__"].__set__(wrapper, _Dispatcher)
    wrapper.base_dataloader = _InnerLoader(plain.dataset, **arguments, **options)
    wrapper.dl_state_dict = wrapper.base_dataloader.state_dict()
    return prepared


def _options_of(loader: object) -> dict[str, Any]:
    """The keywords that a loader was given, except those that Accelerate now decides."""
    inner = getattr(loader, "base_dataloader", loader)
    given = inner._given_options if isinstance(inner, DataLoader) else {}
    return {name: value for name, value in given.items() if name not in ("shard", "workers")}


class Accelerator(accelerate.Accelerator):  # type: ignore[misc]
    """Accelerate's, except that Stoker loads the batches of every loader that it prepares."""

    def prepare_data_loader(self, data_loader: Any, *arguments: Any, **keywords: Any) -> Any:
        prepared = super().prepare_data_loader(data_loader, *arguments, **keywords)
        return (
            prepared
            if prepared is data_loader
            else with_stoker(prepared, **_options_of(data_loader))
        )

    def skip_first_batches(self, dataloader: Any, num_batches: int = 0) -> Any:
        rest = super().skip_first_batches(dataloader, num_batches)
        return with_stoker(rest, **_options_of(dataloader))
