"""Plain values, and what can be asked about the machine."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

from stoker import _core

__all__ = [
    "BadSample",
    "CheckProgress",
    "Finding",
    "GpuInfo",
    "PartState",
    "PartStats",
    "Shard",
    "State",
    "Stats",
    "StoredListings",
    "SystemInfo",
    "cuda_initialized",
    "daemon_status",
    "device_count",
    "system_info",
    "version",
]

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Bottleneck: TypeAlias = Literal[
    "unknown", "storage", "decoding", "gpu", "consumer", "collation", "network", "cache"
]


@dataclass(frozen=True)
class Shard:
    """This process's part of a distributed job. Ranks get disjoint samples, and as many steps."""

    rank: int = 0
    world: int = 1

    local_rank: int = -1
    """The rank among those on this machine, which picks the GPU. -1 if unknown."""

    local_world: int = 1
    """The ranks on this machine, which share its cores."""

    @staticmethod
    def from_environment() -> "Shard":
        """The shard that torchrun, DeepSpeed, mpirun or srun set. Without one, the whole job."""
        return Shard(**_core.shard_from_environment())


@dataclass(frozen=True)
class PartState:
    """How far one part of a mixture has got: all ranks have `taken` this many samples from it.

    One pass has `samples`. The other members identify its data, as in `State`.
    """

    name: str
    taken: int
    samples: int
    fingerprint: str
    content: str = ""


def _records_of(kind: type, given: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(kind(**each) if isinstance(each, Mapping) else each for each in given)


class _DeferredParts(Sequence[PartState]):
    """Stands for a tuple that is made at its first use, so that a step's cost does not grow with
    the number of parts.
    """

    def __init__(self, make: Callable[[], Iterable[Any]]) -> None:
        self._make = make

    @functools.cached_property
    def _parts(self) -> tuple[PartState, ...]:
        return _records_of(PartState, self._make())

    def __getitem__(self, index: Any) -> Any:
        return self._parts[index]

    def __len__(self) -> int:
        return len(self._parts)

    def __eq__(self, other: object) -> bool:
        return self._parts == (other._parts if isinstance(other, _DeferredParts) else other)

    def __hash__(self) -> int:
        return hash(self._parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._parts,)

    def __repr__(self) -> str:
        return repr(self._parts)


@dataclass(frozen=True)
class State:
    """A position in the stream of batches. All ranks have the same one after the same step.

    `step` counts the steps already taken in `epoch`, and `position` the samples that all ranks have
    taken from it, which `groups` divides among the groups of `batch_shapes`. The other members
    identify the order and the data, and are only compared when the state is loaded. An empty
    `content` matches any data.

    Only a stream's `snapshots` differ between ranks. They say where this rank's iterators were, and
    hold pickles, so load only states that you trust.
    """

    epoch: int = 0
    step: int = 0
    position: int = 0
    seed: int = 0
    shuffle: bool = False
    samples: int = 0
    fingerprint: str = ""
    block: int = 1
    subset: str = ""
    weights: str = ""
    batch_tokens: str = ""
    content: str = ""
    lanes: int = 0
    buffer: int = 1
    snapshots: str = field(default="", repr=False)
    window: int = 0
    batch_shapes: str = ""
    groups: tuple[int, ...] = ()

    drawn: int = 0
    """The samples that a mixture has given since the run began, which its stages count."""

    parts: Sequence[PartState] = ()
    """A mixture's parts, and then any that it had earlier in the run."""

    drawn_epoch: int = 0
    drawn_position: int = 0
    """Where those two were counted, so that a changed `epoch` or `position` moves a mixture too."""

    def __post_init__(self) -> None:
        if callable(self.parts):
            object.__setattr__(self, "parts", _DeferredParts(self.parts))
        elif not isinstance(self.parts, _DeferredParts):
            object.__setattr__(self, "parts", _records_of(PartState, self.parts))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"parts": tuple(self.parts)}

    def to_json(self) -> str:
        """One line of versioned JSON."""
        return _core.state_to_json(vars(self))

    def save(self, file: AnyPath) -> None:
        """Writes the file atomically: after a crash it holds either the old state or the new."""
        _core.save_state(vars(self), file)

    @staticmethod
    def merge(states: Iterable["State"]) -> "State":
        """Joins the states that ranks had after the same step, with all their lanes' snapshots."""
        return State(**_core.merge_states([vars(state) for state in states]))

    @staticmethod
    def from_json(text: str) -> "State":
        return State(**_core.state_from_json(text))

    @staticmethod
    def from_file(file: AnyPath) -> "State":
        return State(**_core.state_from_file(file))


@dataclass(frozen=True)
class PartStats:
    """The `samples` of one part of a mixture that a loader has handed out, and their `share`.

    `passes` is how often all ranks have been through the part since the run began.
    """

    name: str
    samples: int
    share: float
    passes: float


@dataclass(frozen=True)
class Stats:
    """Where a loader's time and memory go. <stoker/stats.hpp> explains each figure."""

    batches: int
    samples: int
    bad_samples: int
    images: int
    gpu_images: int
    doubted_images: int
    device_ready_seconds: float
    first_batch_seconds: float
    seconds: float
    wait_seconds: float
    workers: int
    worker_restarts: int
    read_bytes: int
    read_seconds: float
    decode_seconds: float
    transform_seconds: float
    ring_wait_seconds: float
    worker_cpu_seconds: float
    transfer: Literal["host", "pinned", "staged"]
    copied_bytes: int
    collate_seconds: float
    gpu_seconds: float
    stream_wait_seconds: float
    kernel_launches: int
    ring_bytes: int
    index_bytes: int
    gpu_bytes: int
    downloaded_bytes: int
    requests: int
    retried_requests: int
    hedged_requests: int
    network_wait_seconds: float
    cache_hit_bytes: int
    cache_evicted_bytes: int
    cache_refused_bytes: int
    cache_repairs: int
    tokens: int
    padding_tokens: int
    parts: tuple[PartStats, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", _records_of(PartStats, self.parts))

    @property
    def samples_per_second(self) -> float:
        return float(_core.judge_stats(vars(self))["samples_per_second"])

    @property
    def tokens_per_second(self) -> float:
        return float(_core.judge_stats(vars(self))["tokens_per_second"])

    @property
    def padding_share(self) -> float:
        """The fraction of the sequences' places that padding fills."""
        return float(_core.judge_stats(vars(self))["padding_share"])

    @property
    def gpu_share(self) -> float:
        """The fraction of the images that the GPU decoded."""
        return float(_core.judge_stats(vars(self))["gpu_share"])

    @property
    def bottleneck(self) -> Bottleneck:
        return cast(Bottleneck, _core.judge_stats(vars(self))["bottleneck"])

    def summary(self) -> str:
        """One sentence that names the bottleneck and what would lift it."""
        return str(_core.judge_stats(vars(self))["summary"])

    def since(self, earlier: "Stats") -> "Stats":
        """What happened after `earlier` was taken from the same loader: one epoch, say."""
        return Stats(**_core.stats_since(vars(self), vars(earlier)))


@dataclass(frozen=True)
class BadSample:
    """A sample that `on_error` replaced or masked, and the row that it was meant for."""

    row: int
    index: int
    message: str


@dataclass(frozen=True)
class Finding:
    """A sample that cannot be loaded, if `bad`. Otherwise one that loads with some wrong pixels."""

    index: int
    bad: bool
    message: str


@dataclass(frozen=True)
class StoredListings:
    """What `store_listings` did. `kept` counts those that were up to date beside the data."""

    samples: int
    data_folder: str
    written: tuple[str, ...]
    kept: int


@dataclass(frozen=True)
class CheckProgress:
    checked: int
    samples: int

    findings: tuple[Finding, ...]
    """What was found since the last report, in the source's order."""


@dataclass(frozen=True)
class GpuInfo:
    index: int
    name: str
    uuid: str
    memory_bytes: int
    compute_capability: int
    pins_rings: bool

    problem: str
    """Why Stoker cannot use it. Empty if it can."""


@dataclass(frozen=True)
class SystemInfo:
    """What Stoker can use on this machine, as `stoker doctor` shows it."""

    gpus: tuple[GpuInfo, ...]
    no_gpu_reason: str
    cores: int
    cpu_quota: float | None
    default_workers: int
    memory_bytes: int
    memory_limit_bytes: int | None
    open_files_limit: int
    codecs: tuple[str, ...]
    worker_program: Path | None


def version() -> str:
    return _core.version()


def cuda_initialized() -> bool:
    """Whether anything in this process has started CUDA. Asking does not start it."""
    return _core.cuda_initialized()


def device_count() -> int:
    """The visible GPUs; 0 without a driver or in a CPU-only build. Asking starts CUDA."""
    return _core.device_count()


def system_info() -> SystemInfo:
    """Looks at the machine. This makes a CUDA context on every visible GPU, to try it."""
    info = _core.system_info()
    info["gpus"] = tuple(GpuInfo(**gpu) for gpu in info["gpus"])
    info["worker_program"] = Path(info["worker_program"]) if info["worker_program"] else None
    return SystemInfo(**info)


def daemon_status(socket: AnyPath, timeout: float = 5) -> dict[str, Any]:
    """What the `stokerd` on this socket is doing, as `stoker status --json` prints it."""
    return dict(json.loads(_core.daemon_status(socket, timeout)))
