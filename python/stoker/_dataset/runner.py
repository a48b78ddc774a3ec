"""Begins the loops of a `DataLoader` over a dataset, and keeps what lasts from one to the next."""

from __future__ import annotations

import functools
import os
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

import torch
from torch.utils import data
from torch.utils.data._utils.pin_memory import pin_memory

from stoker._code.launch import DEFAULT_TIMEOUT
from stoker._dataset import reserve
from stoker._dataset.feed import Counts, ErrorLimit, Feed
from stoker._dataset.fetch import Fetcher, Request
from stoker._dataset.job import JobFile
from stoker._dataset.local import LocalFeed
from stoker._dataset.loop import Loop
from stoker._dataset.native import NativeFeed, NativeLoader
from stoker._dataset.order import Order, SamplerOrder
from stoker._dataset.origins import Origins
from stoker._dataset.pool import Pool
from stoker._dataset.progress import Progress
from stoker._dataset.sampling import Sampling
from stoker._dataset.seeders import only_seeds
from stoker._dataset.tensors import TensorColumns
from stoker._errors import Error, PipelineError
from stoker._log import log
from stoker._native import Native, Obstacle, recognise
from stoker._ranks import plain_torch_options, shard_on_this_machine, with_shard_and_device
from stoker._records import Shard, State, Stats

# Gathering a batch of this size takes less time than receiving it from a worker.
_MOST_BYTES_TO_GATHER = 1 << 20

_NATIVE_AHEAD = 16


class Unspecified(int):
    """The default of `num_workers`. It is 0 as in PyTorch, but lets native work use every core.

    It is a type of its own so that it survives when a framework makes a loader anew.
    """


class Runner:
    """Its methods take the `DataLoader`, whose attributes may change between loops."""

    def __init__(self, options: dict[str, Any]) -> None:
        """`options` are those of `stoker.Loader`."""
        self.options = plain_torch_options("DataLoader", options)
        self.progress, self._origins = Progress(), Origins()
        self._forget_processes()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.options, self.progress.for_copy(), self._origins

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.options, self.progress, self._origins = state
        self._forget_processes()

    def sampling(self, loader: Any) -> Sampling:
        return Sampling(
            loader.dataset,
            loader.sampler,
            loader.batch_sampler,
            loader.generator,
            loader._given_options.get("seed"),
            self.options.get("shard"),
        )

    def device(self, loader: Any) -> torch.device:
        return place(loader, self.options)[0]

    def steps(self, loader: Any) -> int:
        return self.sampling(loader).steps()

    def shard(self, loader: Any) -> Shard:
        return self.sampling(loader).shard or Shard()

    def is_native(self, loader: Any) -> bool:
        return self._open_native(loader, self.sampling(loader)) is not None

    def begin(self, loader: Any) -> Loop:
        if self._process != os.getpid():
            self._forget_processes()
        if self._is_closed:
            raise Error("the loader is closed")
        began, sampling, workers = time.perf_counter(), self.sampling(loader), loader.num_workers
        persistent = loader.persistent_workers and workers > 0
        if persistent and self._loops:  # They share their workers.
            loop = next(iter(self._loops))
            loop.close()
        else:
            loop = Loop(self, self.progress, self._counts, sampling.steps)
        order = self.progress.begin(sampling, workers, persistent)
        ahead = self.options.get(
            "prefetch", workers * (loader.prefetch_factor or 2) if workers else 0
        )
        device = self.device(loader)
        pins = loader.pin_memory and device.type == "cpu" and torch.cuda.is_available()
        feed = self._feed(loader, sampling, order, device)
        self._is_copy_kept = persistent
        self._loops.add(loop)
        loop.begin(order, feed, ahead, pin_memory if pins else None, began)
        return loop

    def set_epoch(self, loader: Any, epoch: SupportsIndex) -> None:
        self.progress.set_epoch(self.sampling(loader), epoch)
        self._origins.forget_loops()

    def state_dict(self, loader: Any) -> dict[str, Any]:
        sampling = self.sampling(loader)
        return self._origins.state(_code_of(loader), sampling) | self.progress.state_dict(sampling)

    def load_state_dict(self, loader: Any, state: Mapping[str, Any] | State) -> None:
        sampling = self.sampling(loader)
        self.progress.load_state_dict(sampling, state)
        saved = state.get("held") if isinstance(state, Mapping) else None
        self._origins.load(_code_of(loader), sampling, saved)

    def stats(self) -> Stats:
        return self._counts.stats() if self._native is None else self._native.loader.stats()

    def close(self) -> None:
        self._is_closed = True
        for loop in list(self._loops):
            loop.close("the loader is closed")
        if self._native is not None:
            self._native.loader.close()
        if self._end_pool is not None:
            self._end_pool()
        reserve.end_idle()

    def _forget_processes(self) -> None:
        self._process, self._is_closed = os.getpid(), False
        self._counts = Counts()

        self._is_copy_kept = False
        """Whether PyTorch's persistent workers would have their copy of the dataset by now."""

        self._loops: weakref.WeakSet[Loop] = weakref.WeakSet()
        self._native: NativeLoader | None = None
        self._obstacle: str | None = None
        self._pool: Pool | None = None
        self._end_pool: Callable[[], object] | None = None

    def _feed(self, loader: Any, sampling: Sampling, order: Order, device: torch.device) -> Feed:
        on_error = loader._given_options.get("on_error", "raise")
        limit = ErrorLimit(
            self._counts, on_error, len(sampling.spares or ()) if on_error != "raise" else 0
        )
        make_fetcher = functools.partial(self._fetcher, loader, sampling, order)
        native = self._open_native(loader, sampling) if isinstance(order, SamplerOrder) else None
        if native is not None:
            local = functools.cache(lambda: LocalFeed(make_fetcher(), device, limit))

            def in_python(request: Request) -> Any:
                return local().load(request)

            # Only the first batch of such a sampler draws random numbers, so nobody can tell.
            is_quiet = sampling.standard is not None and not sampling.own_generators()
            return NativeFeed(native, in_python, _NATIVE_AHEAD if is_quiet else 0)
        if loader.num_workers == 0 or _is_quicker_here(loader):
            return LocalFeed(make_fetcher(), device, limit)
        if self._pool is not None and order.origins in (None, self._pool_origins):
            pool, order.origins = self._pool, self._pool_origins
        else:
            pool = self._make_pool(loader, make_fetcher(), order.base_seed)
        pool.begin_loop(device, limit)
        return pool

    def _fetcher(self, loader: Any, sampling: Sampling, order: Order) -> Fetcher:
        if order.origins is None:
            order.origins = self._origins.for_loop(
                _code_of(loader), sampling, order.epoch, advance=loader.num_workers == 0
            )
        on_error = loader._given_options.get("on_error", "raise")
        return Fetcher(
            loader.dataset,
            loader.collate_fn,
            sampling.batched,
            on_error,
            sampling.spares if on_error != "raise" or not isinstance(order, SamplerOrder) else None,
            order.origins,
            loader.timeout or DEFAULT_TIMEOUT,
        )

    def _make_pool(self, loader: Any, fetcher: Fetcher, base_seed: int) -> Pool:
        reserve.keep_for(self)
        if self._end_pool is not None:
            self._end_pool()
        wanted, persistent = loader.num_workers, loader.persistent_workers
        job = JobFile(fetcher, loader.worker_init_fn, wanted, base_seed)
        size = reserve.affordable(
            wanted, job.private_bytes, place(loader, self.options)[1]["shard"].local_world
        )
        if size < wanted and size != self._counts.workers:
            log(f"there is memory for only {size} of the {wanted} workers")
        interrupt = self.options.get("interrupt")
        pool = Pool(job, self._counts, fetcher.timeout, interrupt, persistent)
        pool.size = size
        if persistent:
            self._pool, self._end_pool = pool, weakref.finalize(self, pool.end)
            self._end_pool.atexit = False
            self._pool_origins = fetcher.origins
        return pool

    def _open_native(self, loader: Any, sampling: Sampling) -> NativeLoader | None:
        """Returns None, and says why once, if the dataset's own code has to run."""
        _, options = place(loader, self.options)
        if not isinstance(loader.num_workers, Unspecified):
            options["workers"] = loader.num_workers
        if loader.timeout:
            options["timeout"] = loader.timeout
        old, found = self._native, self._obstacle_in(loader)
        if (
            old is not None
            and (found, old.options | {"shard": None}) == (None, options | {"shard": None})
            and (self._is_copy_kept or old.native.is_current(loader.dataset))
        ):
            return old
        self._native = None
        if self._pool is not None:
            return None
        recognised = found or recognise(loader.dataset)
        if isinstance(recognised, Native):
            rows = sampling.source.batch_size if sampling.is_plainly_batched else 1
            try:
                zero_copy = bool(loader._given_options.get("zero_copy"))
                self._native = NativeLoader(
                    recognised, min(rows, len(loader.dataset)), options, zero_copy
                )
                return self._native
            except PipelineError as error:
                recognised = Obstacle(str(error))
        if recognised.reason != self._obstacle and not TensorColumns.of(
            loader.dataset, loader.collate_fn
        ):
            log(f"the dataset runs in Python, because {recognised.reason}")
        self._obstacle = recognised.reason
        return None

    def _obstacle_in(self, loader: Any) -> Obstacle | None:
        if loader.batch_sampler is None:
            return Obstacle("batch_size is None")
        if loader.collate_fn is not data.default_collate:
            return Obstacle("the loader has a collate_fn")
        if loader._given_options.get("on_error", "raise") != "raise":
            return Obstacle("the loader has an on_error")
        if not only_seeds(loader.worker_init_fn):
            return Obstacle("its worker_init_fn may change the dataset")
        if loader.num_workers == 0 and not isinstance(loader.num_workers, Unspecified):
            return Obstacle("num_workers is 0, so each batch must see any edit to the dataset")
        return None


def place(loader: Any, given: dict[str, Any]) -> tuple[torch.device, dict[str, Any]]:
    """Returns the device, and the options for a native loader."""
    options = dict(given)
    if loader.batch_sampler is None and options["device"] == "auto":
        options["device"] = "cpu"
    options.pop("shard", None)
    options = with_shard_and_device(options, shard_on_this_machine(0, 1))
    if options["device"] == "cuda":
        gpu = max(options["shard"].local_rank, 0) % torch.cuda.device_count()
        options["device"] = f"cuda:{gpu}"
    return torch.device(options["device"]), options


def _code_of(loader: Any) -> object:
    return loader.dataset, loader.collate_fn


def _is_quicker_here(loader: Any) -> bool:
    columns = TensorColumns.of(loader.dataset, loader.collate_fn)
    rows = getattr(loader.batch_sampler, "batch_size", None)
    if columns is None or not isinstance(rows, int) or not only_seeds(loader.worker_init_fn):
        return False
    return rows * columns.row_bytes <= _MOST_BYTES_TO_GATHER
