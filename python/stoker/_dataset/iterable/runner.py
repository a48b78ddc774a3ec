"""Begins the loops of a `DataLoader` over an iterable dataset, and keeps what outlasts them."""

from __future__ import annotations

import os
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

import torch
from torch.utils import data
from torch.utils.data._utils.pin_memory import pin_memory

from stoker._code import held
from stoker._dataset import reserve
from stoker._dataset.feed import Counts
from stoker._dataset.iterable.feed import Lanes
from stoker._dataset.iterable.fitting import fitted, identity_of
from stoker._dataset.iterable.here import InPlace, OnThread
from stoker._dataset.iterable.home import Home, global_states
from stoker._dataset.iterable.lane import Lane
from stoker._dataset.iterable.loop import StreamLoop
from stoker._dataset.iterable.plain import Plain
from stoker._dataset.iterable.progress import Epoch, StreamProgress, require_own
from stoker._dataset.iterable.reader import Stream
from stoker._dataset.iterable.workers import WorkerLanes
from stoker._dataset.job import JobFile, UnpicklableError
from stoker._dataset.runner import place
from stoker._dataset.seeders import only_seeds
from stoker._distributed.streams import StreamRanks
from stoker._errors import Error, PipelineError
from stoker._frameworks import callers
from stoker._log import log
from stoker._ranks import plain_torch_options
from stoker._records import Shard, State, Stats

# A stream may take minutes over one item, as when it fills a shuffle buffer from the network.
_DEFAULT_TIMEOUT = 600


class StreamRunner:
    """Its methods take the `DataLoader`, whose attributes may change between loops."""

    def __init__(self, options: dict[str, Any], dataset: Any, given: Mapping[str, Any]) -> None:
        self.options = plain_torch_options("DataLoader", options)
        _refuse(dataset, given, self.options.get("shard"))
        self.progress, self._ranks = StreamProgress(), StreamRanks(type(dataset).__name__)
        self._forget_processes()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.options, self.progress.for_copy(), self._ranks

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.options, self.progress, self._ranks = state
        self._forget_processes()

    def device(self, loader: Any) -> torch.device:
        return place(loader, self.options)[0]

    def steps(self, loader: Any) -> int:
        return int(data.DataLoader.__len__(loader))

    def shard(self, loader: Any) -> Shard:
        return Shard()

    def is_native(self, loader: Any) -> bool:
        return False

    def stats(self) -> Stats:
        return self._counts.stats()

    def begin(self, loader: Any) -> StreamLoop:
        if self._process != os.getpid():
            self._forget_processes()
        if self._is_closed:
            raise Error("the loader is closed")
        began, device = time.perf_counter(), self.device(loader)
        # As in PyTorch, persistent workers have one iterator, which each loop starts again.
        loop = None if self._pool is None else next(iter(self._loops), None)
        loop = loop or StreamLoop(self, self.progress, self._counts)
        loop.close()
        epoch = self._next_epoch(loader)
        stream = Stream(loader.dataset, loader.collate_fn, loader.batch_size, loader.drop_last)
        feed = self._in_workers(loader, stream, epoch, device)
        if feed is None:
            feed = self._at_home(loader, stream, epoch, device, loop)
        self.progress.begin(epoch)
        self._loops.add(loop)
        pins = loader.pin_memory and device.type == "cpu" and torch.cuda.is_available()
        loop.told_length, loop.ranks = loader._IterableDataset_len_called, self._ranks.if_several()
        loop.begin(epoch, feed, pin_memory if pins else None, began)
        return loop

    def set_epoch(self, loader: Any, epoch: SupportsIndex) -> None:
        self.progress.set_epoch(epoch)
        if hasattr(loader.dataset, "set_epoch"):
            loader.dataset.set_epoch(self.progress.next_epoch)
        if self.progress.loaded is not None:
            self.progress.loaded["dataset_epoch"] = _epoch_of(loader.dataset)

    def state_dict(self, loader: Any) -> dict[str, Any]:
        progress, fit_loop = self.progress, callers.saving_fit_loop()
        if progress.latest is None and progress.loaded is not None:
            state = dict(progress.loaded)
        else:
            is_over = fit_loop is not None and callers.has_had_last_batch(fit_loop)
            is_ahead = fit_loop is not None and callers.is_fit_loop_ahead(fit_loop)
            state = progress.state_dict(is_over=is_over, is_one_ahead=is_ahead)
            home, is_inside = self._home, state["is_inside"]
            shares_globals = is_inside and loader.num_workers == 0 and not is_ahead
            state |= {
                "identity": identity_of(loader),
                "carried": None if home is None or is_inside else home.carried(),
                "globals": global_states() if shares_globals else None,
            }
        # Lightning keeps only rank 0's checkpoint, and gives it to every rank.
        return state if fit_loop is None else state | {"by_rank": self._ranks.gather(state)}

    def load_state_dict(self, loader: Any, given: Mapping[str, Any] | State) -> None:
        state = fitted(require_own(given), identity_of(loader))
        state.pop("by_rank", None)
        if state["step"] > 0 and self._home is not None and self._home.is_partly_used_up:
            raise Error(_CANNOT_GO_BACK)
        if state["dataset_epoch"] is not None and hasattr(loader.dataset, "set_epoch"):
            loader.dataset.set_epoch(int(state["dataset_epoch"]))
        if state["carried"] is not None:
            self._home_of(loader).restore(state["carried"])
        self.progress.load(state)

    def close(self) -> None:
        self._is_closed = True
        for loop in list(self._loops):
            loop.close("the loader is closed")
        self._end_pool()
        reserve.end_idle()

    def _forget_processes(self) -> None:
        self._process, self._is_closed = os.getpid(), False
        self._counts = Counts()
        self._loops: weakref.WeakSet[StreamLoop] = weakref.WeakSet()
        self._home: Home | None = None

        self._is_threaded = False
        """Once a thread has read the user's own copy, copies of that would not be whole."""

        self._pool: WorkerLanes | None = None
        self._finalizer: Callable[[], object] = lambda: None

    def _next_epoch(self, loader: Any) -> Epoch:
        """Draws from the generators just when, and just what, PyTorch's iterator would."""
        progress, dataset_epoch = self.progress, _epoch_of(loader.dataset)
        progress.follow_dataset(dataset_epoch)
        loaded, number = progress.loaded, progress.next_epoch
        if loaded is None:
            epoch = progress.latest and progress.latest.following()
        else:
            epoch = loaded["loop"] and Epoch.from_state(loaded)
            if loaded["carried"] is not None and progress.latest is not None:  # After a peek.
                self._home_of(loader).restore(loaded["carried"])
        if loaded is not None or epoch is None:
            self._end_pool()
        if epoch is None:
            epoch = Epoch(number, _draw_seed(loader, number), None, [])
        epoch.number, epoch.dataset_epoch = number, dataset_epoch
        return epoch

    def _in_workers(
        self, loader: Any, stream: Stream, epoch: Epoch, device: torch.device
    ) -> Lanes | None:
        """Returns None if the dataset has to stay in this process."""
        workers, persistent = loader.num_workers, loader.persistent_workers
        if workers == 0 or self._is_threaded or isinstance(stream.dataset, Plain):
            return None
        if self._pool is not None:
            pool, workers = self._pool, len(epoch.lanes)
        else:
            try:
                job = JobFile(
                    Lane(stream, persistent), loader.worker_init_fn, workers, epoch.base_seed
                )
            except UnpicklableError as error:
                reason = f"the dataset cannot be pickled for workers ({error.__cause__})"
                _refuse_init(loader, reason)
                log(f"{reason}, so one thread reads it, and get_worker_info() gives None")
                return None
            reserve.keep_for(self)
            timeout, interrupt = loader.timeout or _DEFAULT_TIMEOUT, self.options.get("interrupt")
            pool = WorkerLanes(job, self._counts, timeout, interrupt, persistent)
        if persistent and self._pool is None:
            self._pool, self._finalizer = pool, weakref.finalize(self, pool.end)
            self._finalizer.atexit = False
        ahead = -(-self._ahead(loader) // workers)
        epoch.set_lanes(workers, ahead if persistent else 0)
        pool.begin_loop(device, epoch.lanes, epoch.turn, ahead, _is_exact(loader))
        return pool

    def _at_home(
        self, loader: Any, stream: Stream, epoch: Epoch, device: torch.device, loop: StreamLoop
    ) -> Lanes:
        home, loaded = self._home_of(loader), self.progress.loaded
        if epoch.step > 0 and home.is_partly_used_up:
            raise Error(_CANNOT_GO_BACK)
        epoch.set_lanes(1, 0)
        at, checks = epoch.lanes[0], _is_exact(loader)
        is_plain = isinstance(stream.dataset, Plain)
        if (loader.num_workers > 0 or (is_plain and home.is_partly_used_up)) and home.has_given:
            loop.if_empty = _USED_UP
        if loader.num_workers == 0:
            seed = None if loader._given_options.get("seed") is None else epoch.base_seed
            later = None if loaded is None else loaded["globals"]
            return InPlace(home.in_place(stream, at, checks, seed, later), device)
        if is_plain:
            _refuse_init(loader, "what is not an IterableDataset is not copied to workers")
        self._is_threaded = True
        for other in list(self._loops):
            other.close("a later loop has taken over the thread that reads this dataset")
        ahead = home.on_thread(stream, at, checks, self._ahead(loader))
        return OnThread(ahead, device, loader.timeout, self.options.get("interrupt"))

    def _ahead(self, loader: Any) -> int:
        usual = loader.num_workers * (loader.prefetch_factor or 2)
        return max(1, int(self.options.get("prefetch", usual)))

    def _home_of(self, loader: Any) -> Home:
        self._home = self._home or Home(loader.dataset, loader.collate_fn)
        return self._home

    def _end_pool(self) -> None:
        self._pool = None
        self._finalizer()


_CANNOT_GO_BACK = (
    "this stream can be read only once, and has been begun, so it cannot go back to a state; load "
    "the state into a loader over a new one, or give the loader an object whose __iter__ makes it"
)

_USED_UP = (
    "an earlier loop has used up this stream, so this one would be empty; make the generator in "
    "an __iter__, so that each loop gets a new one"
)


def _is_exact(loader: Any) -> bool:
    return bool(loader._given_options.get("exact_resume", True))


def _epoch_of(dataset: Any) -> int | None:
    epoch = getattr(dataset, "epoch", None) if hasattr(dataset, "set_epoch") else None
    return epoch if type(epoch) is int else None


def _draw_seed(loader: Any, epoch: int) -> int:
    if (seed := loader._given_options.get("seed")) is not None:
        return held.mix(seed, epoch) >> 1
    return int(torch.empty((), dtype=torch.int64).random_(generator=loader.generator).item())


def _refuse_init(loader: Any, reason: str) -> None:
    if not only_seeds(loader.worker_init_fn):
        raise PipelineError(
            f"worker_init_fn: there is no worker to run it in, because {reason}; make an "
            "IterableDataset that opens its files and generators in __iter__, or set num_workers "
            "to 0"
        )


def _refuse(dataset: Any, options: Mapping[str, Any], shard: Shard | None) -> None:
    if isinstance(dataset, data.IterDataPipe):
        raise TypeError(
            "a DataPipe needs PyTorch's own DataLoader to seed and divide its graph; write it as "
            "an IterableDataset"
        )
    if shard is not None and shard.world > 1:
        raise PipelineError(
            "shard: an iterable dataset has no indices to divide; let it take its own part by "
            "torch.distributed.get_rank(), as split_dataset_by_node does"
        )
    if options.get("on_error", "raise") != "raise":
        raise PipelineError(
            "on_error: a generator that has raised cannot go on; catch the error in __iter__"
        )
