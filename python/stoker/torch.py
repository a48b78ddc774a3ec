"""A loader that fits a PyTorch training loop."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, Literal, SupportsIndex

import torch
from typing_extensions import TypeVar  # PyTorch depends on it.

import stoker
from stoker._code.public import MapStyle, is_dataset
from stoker._dataset.iterable.plain import as_iterable_dataset
from stoker._dataset.iterable.runner import StreamRunner
from stoker._dataset.runner import Runner, Unspecified
from stoker._frameworks.batch import Batch
from stoker._frameworks.early_loop import begin_loop, begin_stream_loop
from stoker._frameworks.front import Front
from stoker._frameworks.pipeline_loader import PipelineLoader

if TYPE_CHECKING:
    from typing_extensions import Self

    from stoker._records import AnyPath

__all__ = ["Batch", "DataLoader"]

# Without this, `torch.load` would refuse a checkpoint that holds a `batch.state`.
if hasattr(torch.serialization, "add_safe_globals"):
    torch.serialization.add_safe_globals([stoker.State, stoker.PartState])

_T_co = TypeVar("_T_co", covariant=True, default=Any)
_V = TypeVar("_V")

# The arguments that say how to load a dataset, and their defaults.
_FOR_DATASETS = {
    "batch_size": 1,
    "shuffle": None,
    "sampler": None,
    "batch_sampler": None,
    "collate_fn": None,
    "drop_last": False,
    "worker_init_fn": None,
    "generator": None,
}


class _Overridable(Generic[_V]):
    """A property that gives way to an attribute, since PyTorch leaves these names to subclasses."""

    def __init__(self, function: Callable[[Any], _V]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: object, owner: object = None) -> _V:
        return self if instance is None else self._function(instance)  # type: ignore[return-value]


class DataLoader(torch.utils.data.DataLoader[_T_co]):  # type: ignore[misc]
    """Loads batches as PyTorch tensors. Each loop over it runs one epoch.

    Given a dataset, map-style or iterable, it takes the arguments of PyTorch's loader and gives the
    same batches. Given a pipeline or a pipeline file, it yields `Batch`, and its ranks are those of
    `torch.distributed`.

    Tensors are on PyTorch's current GPU, if there is one, and ready for its current stream.
    """

    options: dict[str, Any]
    """The keywords that PyTorch's loader does not have, as they were given."""

    def __init__(
        self,
        dataset: stoker.Pipeline | AnyPath | MapStyle | Iterable[Any],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[Any], object] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float | datetime.timedelta | None = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: object = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        on_error: Literal["raise", "replace", "mask"] | None = None,
        zero_copy: bool | None = None,
        exact_resume: bool | None = None,
        options: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        """docs/getting-started/from-pytorch.md says what each argument does.

        `keywords` are `stoker.Options`. `options` holds any of those, or of the four arguments
        before it, which lets a framework that makes the loader anew pass them on.
        """
        own = {
            "seed": seed,
            "on_error": on_error,
            "zero_copy": zero_copy,
            "exact_resume": exact_resume,
        }
        given = keywords | own
        options = {**(options or {}), **{k: v for k, v in given.items() if v is not None}}
        self._given_options = options
        if "options" not in dir(self):  # A subclass may have its own use for the name.
            self.options = options
        rest = {k: v for k, v in options.items() if k not in own}
        if num_workers is not None and rest.setdefault("workers", num_workers) != num_workers:
            raise TypeError("num_workers and workers are one option; give either")
        seconds = timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else timeout
        arguments = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "sampler": sampler,
            "batch_sampler": batch_sampler,
            "collate_fn": collate_fn,
            "drop_last": drop_last,
            "worker_init_fn": worker_init_fn,
            "generator": generator,
        }
        self._pipeline = Front.rebuilt_with(sampler)
        if self._pipeline is None and not is_dataset(dataset):
            _refuse_for_pipeline(arguments, options)
            rest["timeout"] = seconds or None
            pipeline: Any = dataset
            lends = bool(options.get("zero_copy"))
            self._pipeline = Front(PipelineLoader(pipeline, rest, lends))
        if self._pipeline is not None:
            self.multiprocessing_context = None
            # Fabric copies a loader's `__dict__`, so these cannot be properties.
            self.__dict__.update(self._pipeline.attributes())
            return

        stream = as_iterable_dataset(dataset)
        _refuse_for_dataset(dataset, options, is_stream=stream is not None)
        workers = rest.pop("workers", None)
        self._runner = Runner(rest) if stream is None else StreamRunner(rest, stream, options)
        if workers is None:  # These mean nothing without workers, and PyTorch would refuse them.
            prefetch_factor, persistent_workers, multiprocessing_context = None, False, None
        super().__init__(
            dataset if stream is None else stream,
            num_workers=Unspecified() if workers is None else workers,
            pin_memory=pin_memory,
            timeout=seconds or 0,
            multiprocessing_context=multiprocessing_context,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            **arguments,
        )
        self.in_order = in_order

    @_Overridable
    def loader(self) -> stoker.Loader:
        """For a pipeline, the `stoker.Loader` underneath, which has `key` and `classes`."""
        if self._pipeline is None:
            raise AttributeError("only a pipeline's DataLoader has a `loader`")
        return self._pipeline.loader

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate keeps a loader for which this is true, and rebuilds any other as PyTorch's."""
        if self._pipeline is None or not self._pipeline.prepare():
            return False
        self.__dict__.update(self._pipeline.attributes())
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        pass

    @_Overridable
    def native(self) -> bool:
        """Whether the work runs in Stoker's own ops, with no Python worker. Asking starts them."""
        if self._pipeline is not None:
            return not self._pipeline.loader.pipeline._code
        return self._runner.is_native(self)

    @_Overridable
    def device(self) -> torch.device:
        return self._runner.device(self) if self._pipeline is None else self._pipeline.device

    @_Overridable
    def shard(self) -> stoker.Shard:
        """The part of the data that the loader itself picks, whatever a sampler does."""
        if self._pipeline is not None:
            return self._pipeline.shard
        return self._runner.shard(self)

    @_Overridable
    def next_epoch(self) -> int:
        """The epoch that the next loop runs. After `load_state_dict`, the one to start from."""
        return (self._runner.progress if self._pipeline is None else self._pipeline).next_epoch

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Chooses the epoch of the next loop, and tells a sampler or a stream that has one."""
        if self._pipeline is not None:
            self._pipeline.set_epoch(epoch)
        else:
            self._runner.set_epoch(self, epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out, as plain data."""
        if self._pipeline is not None:
            return self._pipeline.state_dict()
        return self._runner.state_dict(self)

    def load_state_dict(self, state: Mapping[str, Any] | stoker.State) -> None:
        """Makes the next loop go on from there."""
        if self._pipeline is not None:
            self._pipeline.load_state_dict(state)
        else:
            self._runner.load_state_dict(self, state)

    def stats(self) -> stoker.Stats:
        return (self._runner if self._pipeline is None else self._pipeline).stats()

    def close(self) -> None:
        """Ends the workers. Batches that you hold stay valid."""
        (self._runner if self._pipeline is None else self._pipeline).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        if self._pipeline is not None:
            return len(self._pipeline)
        return self._runner.steps(self)

    def __iter__(self) -> Iterator[Any]:
        if self._pipeline is not None:
            return self._get_iterator()
        if isinstance(self._runner, StreamRunner):
            return begin_stream_loop(self._get_iterator, self.sampler)
        return begin_loop(self._get_iterator)

    def _get_iterator(self) -> Iterator[Any]:
        """Subclasses of PyTorch's loader override this."""
        return self._runner.begin(self) if self._pipeline is None else iter(self._pipeline)


def _refuse_for_pipeline(arguments: Mapping[str, object], options: Mapping[str, object]) -> None:
    given = [
        name
        for name, default in _FOR_DATASETS.items()
        if type(arguments[name]) is not type(default) or arguments[name] != default
    ]
    given += [name for name in ("seed", "exact_resume") if name in options]
    given += ["on_error"] * (options.get("on_error", "raise") != "raise")
    if given:
        raise TypeError(
            f"{given[0]}: this is for a dataset; a pipeline says such things itself, as in "
            '.shuffle().batch(64, "discard")'
        )


def _refuse_for_dataset(dataset: object, options: Mapping[str, object], *, is_stream: bool) -> None:
    kind = type(dataset)
    if not (is_stream or hasattr(kind, "__getitem__") or hasattr(kind, "__getitems__")):
        raise TypeError(f"a {kind.__name__} is not a dataset: it has no __getitem__ or __iter__")
    if "exact_resume" in options and not is_stream:
        raise TypeError("exact_resume: this is for an iterable dataset; leave the option out")
    if (on_error := options.get("on_error", "raise")) not in ("raise", "replace", "mask"):
        raise stoker.PipelineError(
            f'on_error: expected "raise", "replace" or "mask", found {on_error!r}'
        )
    for option in ("daemon", "worker_program", "on_request"):
        if option in options:
            raise stoker.PipelineError(f"{option}: this is for a pipeline; leave the option out")
