"""Runs a pipeline.

A signal handler can run, and raise, after any call and inside any wait. So a batch that has been
taken from C++ stays in `_taken` until the very step that returns it, and the state that is saved is
that of the last batch returned.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import datetime
import json
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NoReturn,
    Protocol,
    SupportsIndex,
    TypedDict,
    TypeVar,
)

import numpy as np

from stoker import _core
from stoker._batch import Batch, stream_handle
from stoker._botocore import with_credential_process
from stoker._code.hugging_face import with_stored_images
from stoker._described import refuse_unknown
from stoker._drawn.stream import Stream
from stoker._errors import Error, Interrupted, NoLengthError, PipelineError
from stoker._pipeline import Pipeline
from stoker._records import AnyPath, CheckProgress, Finding, Shard, State, Stats, StoredListings

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Self, Unpack

__all__ = ["Epoch", "Loader", "Options", "check", "store_listings"]

_T = TypeVar("_T")


class _Ranks(Protocol):
    """A process group or a `DeviceMesh`, described without importing PyTorch."""

    def size(self) -> int: ...


class Options(TypedDict, total=False):
    """The keywords of `Loader`. None means the default. See docs/reference/loader.md."""

    workers: SupportsIndex | None

    device: object
    """"auto", "cpu", "cuda" or "cuda:N"; a `torch.device`; or the number of a GPU."""

    shard: Shard | tuple[int, int] | _Ranks | None
    """`(rank, world)` is `Shard(rank, world)`. Neither looks at a launcher's variables.

    The PyTorch loader also takes a process group, or a `DeviceMesh` of one dimension.
    """

    decode: Literal["auto", "workers", "gpu"] | None

    jpeg: Literal["auto", "workers", "gpu"] | None
    """Another name for `decode`."""

    prefetch: SupportsIndex | None
    memory: SupportsIndex | None
    gpu_memory: SupportsIndex | None
    timeout: float | datetime.timedelta | None
    worker_program: AnyPath | None

    interrupt: Callable[[], object] | None
    """Polled during waits; true ends the wait with `Interrupted`. Ctrl-C needs none."""

    daemon: AnyPath | None
    on_request: bool | None
    worker_arguments: Sequence[str] | None
    worker_environment: Sequence[str] | None
    worker_descriptors: Sequence[int] | None


def launcher_shard() -> Shard:
    """The launcher's shard, or the default if its variables are malformed.

    This is for callers that get their rank from elsewhere.
    """
    try:
        return Shard.from_environment()
    except PipelineError:
        return Shard()


def shard_of(rank: int, world: int) -> Shard:
    """A framework's ranks, with what the launcher says about this machine."""
    return dataclasses.replace(launcher_shard(), rank=rank, world=world)


def implied_shard() -> Shard:
    """The shard of a process whose framework has no ranks.

    torchrun and DeepSpeed start only the ranks of one job. Slurm and MPI also start tasks that have
    nothing to do with each other, so their variables say only who shares this machine.
    """
    return Shard.from_environment() if os.environ.get("RANK") else shard_of(0, 1)


def plain_options(owner: str, options: Mapping[str, object]) -> dict[str, Any]:
    """Checks the options, drops those that are None, and converts each to a single type."""
    refuse_unknown(owner, options, Options.__annotations__)
    plain: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    device = plain.get("device", "auto")
    plain["device"] = f"cuda:{device}" if hasattr(device, "__index__") else str(device)
    if plain["device"] == "cpu:0":  # As JAX and Accelerate call it.
        plain["device"] = "cpu"
    if isinstance(timeout := plain.get("timeout"), datetime.timedelta):
        plain["timeout"] = timeout.total_seconds()
    shard = plain.get("shard", Shard())
    if isinstance(shard, tuple | list) and len(shard) == 2:
        plain["shard"] = Shard(*shard)
    elif not isinstance(shard, Shard):
        raise TypeError(f"shard: expected a Shard or (rank, world), found {shard!r}")
    if not callable(plain.get("interrupt", bool)):
        raise TypeError(f"interrupt: expected a function, found {plain['interrupt']!r}")
    return plain


def as_pipeline(pipeline: Pipeline | AnyPath) -> Pipeline:
    if isinstance(pipeline, str | bytes | os.PathLike):
        if os.path.isdir(pipeline):
            raise PipelineError(
                f"{os.fsdecode(pipeline)!r} is a folder, not a pipeline file; to load its images, "
                'start with Pipeline(ImageFolder(path)).field("image", DecodeImage(), ...)'
            )
        return Pipeline.from_file(pipeline)
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"expected a Pipeline or a pipeline file's path, found {pipeline!r:.80}")
    return pipeline


def _launch(
    pipeline: Pipeline, options: dict[str, Any], stack: contextlib.ExitStack
) -> tuple[_core.Pipeline, dict[str, Any]]:
    """Returns the pipeline and the options as `_core` takes them.

    Close `stack` only after the workers have ended. If the pipeline has Python code, this changes
    `options` in place, including their `interrupt`.
    """
    streams = [each for each in pipeline._code if isinstance(each, Stream)]
    if len(pipeline._code) > len(streams):
        from stoker._code.launch import launch, uses_by_dataset

        spec = pipeline._core.to_display_json()
        settings = json.loads(spec)
        uses = uses_by_dataset(settings)
        code = [
            with_stored_images(each, settings, uses.get(number, ()))
            for number, each in enumerate(pipeline._code)
        ]
        options |= launch(spec, code, options, stack)
    for stream in streams:
        from stoker._drawn.drawer import start

        settings = json.loads(pipeline._core.to_display_json())
        options |= start(stream, settings, options.pop("on_columns", None), stack)
    shard = vars(options.get("shard", Shard()))
    return pipeline._core, with_credential_process(options) | {"shard": shard}


def _poll_interrupt(interrupt: Callable[[], object] | None) -> None:
    if interrupt is not None and interrupt():
        raise Interrupted("interrupted")


class Loader:
    """Runs a pipeline: starts the workers, lists the data, and loads batches ahead of your loop.

    Threads take turns at a loader. `close` ends another thread's wait. In a child made by `fork`,
    using a loader raises `Error`, and closing it does nothing.
    """

    pipeline: Pipeline

    is_stream: bool
    """Whether the source is a stream. It has no `samples`, and only the `steps` that you set."""

    classes: list[str]
    """The names of the classes, by label."""

    device: str
    """Where batches are delivered: "cpu" or "cuda:N"."""

    def __init__(self, pipeline: Pipeline | AnyPath, **options: Unpack[Options]) -> None:
        """Returns once the data is listed and the device is ready."""
        plain = plain_options("Loader", options)
        self.pipeline = as_pipeline(pipeline)
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._waiting = False
        self._closed = False
        self._loop_number = 0
        self._taken: list[_core.Lease] = []
        with contextlib.ExitStack() as stack:
            launch = _launch(self.pipeline, plain, stack)
            self._raised = plain.get("raised")
            self._interrupt: Callable[[], object] | None = plain.get("interrupt")
            self._core = _core.Loader(*launch, self._poll)
            stack.callback(self._core.close)
            self.is_stream = self._core.is_stream()
            self._samples = None if self.is_stream else self._core.samples()
            self.classes = self._core.classes()
            self.device = self._core.device()
            self._state = State(**self._core.state())
            self._last_stats = self._core.stats()
            self._end = weakref.finalize(self, stack.pop_all().close)
        self._end.atexit = False
        _open_loaders.add(self)

    @property
    def samples(self) -> int:
        """The samples in an epoch, over all ranks: those of the subset, if there is one."""
        if self._samples is None:
            raise NoLengthError(
                "a stream has no number of samples, since its end is found only by reading it"
            )
        return self._samples

    def epoch(self, epoch: SupportsIndex, stream: object = None) -> Epoch:
        """The batches of an epoch from its beginning, or from the state just loaded.

        On a GPU they are ready for work on `stream`, by default the legacy default stream. Leaving
        the loop early is safe. This ends the iterator returned before.
        """
        handle = stream_handle(stream)
        with self._checked_lock():
            self._require_idle()
            self._core.begin(epoch, handle)
            self._loop_number += 1
            self._taken.clear()
            return Epoch(self, self._loop_number)

    def request(self, samples: ArrayLike, key: int = 0) -> None:
        """With the option `on_request`, starts to load a batch of these samples of the source.

        `key` decides its random draws. The iterator of `epoch` gives the batches that were
        requested since that call, and ends once none is left.
        """
        numbers = np.asarray(samples)
        if numbers.ndim != 1 or (numbers.size > 0 and numbers.dtype.kind not in "iu"):
            raise TypeError(f"samples: expected a list of whole numbers, found {samples!r:.80}")
        with self._checked_lock():
            self._require_idle()
            self._core.request(numbers.astype(np.int64, copy=False).tobytes(), key % 2**64)

    def state(self) -> State:
        """The position after the last batch handed out. It can be asked for at any time."""
        return self._state

    def load_state(self, state: State) -> None:
        """Makes the next `epoch(state.epoch)` resume from a state. Any other epoch then raises.

        Workers, batch size and world size may differ from those that saved it.
        """
        if not isinstance(state, State):
            raise TypeError(f"expected a State, as from State.from_json(), found {state!r:.80}")
        with self._checked_lock():
            self._require_idle()
            self._core.load_state(vars(state))
            self._loop_number += 1
            self._taken.clear()
            self._state = State(**self._core.state())

    def steps(self, epoch: SupportsIndex = 0) -> int:
        """The batches in an epoch, the same on every rank. A stream has only those that you set."""
        if self.is_stream and "steps" not in json.loads(self.pipeline._core.to_display_json()):
            raise NoLengthError(
                "a stream has no length, since its end is found only by reading it; to give its "
                "epochs one, set the pipeline's steps"
            )
        with self._checked_lock():
            return self._core.steps(epoch)

    def key(self, index: SupportsIndex) -> str:
        """What the source calls a sample: for an image folder, its path inside the folder."""
        return self._core.key(index)

    def stats(self) -> Stats:
        """The counts, times and memory so far. It can be asked for at any time."""
        if not self._closed:
            with contextlib.suppress(Error):  # Another thread has just closed it.
                self._last_stats = self._core.stats()
        return Stats(**self._last_stats)

    def close(self) -> None:
        """Ends the workers. Batches that you hold stay valid."""
        if os.getpid() != self._process:
            return
        self.stats()
        self._closed = True
        with self._lock:
            self._taken.clear()
            self._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a loader cannot be pickled or copied, but its pipeline and its state can")

    def __repr__(self) -> str:
        place = "closed" if self._closed else f"on {self.device}"
        return f"<stoker.Loader: {self._describe_size()}, {place}>"

    def _describe_size(self) -> str:
        return "a stream" if self.is_stream else f"{self.samples} samples"

    def _checked_lock(self) -> threading.RLock:
        # In a forked child the lock may be held forever. Any call into C++ raises there, so make
        # one first.
        if os.getpid() != self._process:
            self._core.is_stream()
        return self._lock

    def _require_open(self) -> None:
        if not self._closed:
            return
        if _exiting.is_set() and threading.current_thread() is not threading.main_thread():
            raise SystemExit  # This ends the thread without a traceback.
        raise Error("the loader is closed")

    def _require_idle(self) -> None:
        self._require_open()
        if self._waiting:
            raise Error("a signal handler cannot move a loader whose wait it has interrupted")

    def _poll(self) -> None:
        self._require_open()
        _poll_interrupt(self._interrupt)

    def _fill(self, loop_number: int) -> None:
        """Puts the loop's next batch in `_taken`, unless its epoch has ended."""
        self._require_idle()
        if loop_number != self._loop_number:
            raise Error(
                "this loop was ended by a later epoch or state of its loader; two loops at once "
                "need two loaders"
            )
        if self._taken:
            return
        try:
            self._waiting = True
            self._core.take(self._taken, self._poll)
        finally:
            self._waiting = False


class Epoch:
    """The batches of one epoch. After an error or Ctrl-C, it goes on with the batch that is due."""

    def __init__(self, loader: Loader, loop_number: int) -> None:
        self._loader = loader
        self._loop_number = loop_number
        self._ended = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        return self._next(lambda batch: batch)

    def _next(self, convert: Callable[[Batch], _T]) -> _T:
        """Returns `convert` of the next batch. If anything raises, the same batch comes again."""
        if self._ended:
            raise StopIteration
        loader = self._loader
        lease = None
        try:
            with loader._checked_lock():
                loader._fill(self._loop_number)
                if not loader._taken:
                    self._ended = True
                    raise StopIteration
                lease, before = loader._taken[0], loader._state
                del loader._taken[0]
                batch = Batch(lease)
                converted = convert(batch)
                loader._state = batch.state
                return converted
        except BaseException:
            if lease is not None and self._loop_number == loader._loop_number:
                loader._state = before
                loader._taken[:0] = [lease]
            raise


def check(
    pipeline: Pipeline | AnyPath,
    report: Callable[[CheckProgress], object] | None = None,
    **options: Unpack[Options],
) -> list[Finding]:
    """Decodes every sample whole, on the CPU, and returns the bad and the damaged ones.

    `report` is called on this thread as it goes.
    """
    plain = plain_options("check", options)
    found: list[Finding] = []

    def collect(checked: int, samples: int, findings: list[tuple[int, bool, str]]) -> None:
        progress = CheckProgress(checked, samples, tuple(Finding(*each) for each in findings))
        found.extend(progress.findings)
        if report is not None:
            report(progress)

    with contextlib.ExitStack() as stack:
        launch = _launch(as_pipeline(pipeline), plain, stack)
        _core.check(*launch, lambda: _poll_interrupt(plain.get("interrupt")), collect)
    return found


def store_listings(pipeline: Pipeline | AnyPath, output: AnyPath | None = None) -> StoredListings:
    """Scans the source, and stores what it finds beside the data, so that no loader has to.

    With `output`, the listings go to that folder, to be copied or uploaded into `data_folder`.
    """
    core = as_pipeline(pipeline)._core
    return StoredListings(*_core.store_listings(core, {"output": output}, lambda: None))


_open_loaders: weakref.WeakSet[Loader] = weakref.WeakSet()
_exiting = threading.Event()


@atexit.register
def _close_all() -> None:
    """A loader's thread must not be calling CUDA while the process's libraries shut down."""
    _exiting.set()
    for loader in list(_open_loaders):
        loader.close()
