"""What passes between a loader and one of its Python workers.

They have a socket of whole messages, and a board of shared memory. The loader sends a job, which
has the dataset, and then requests. The worker answers each request with a `Reply`, which says in
which of its slots the batch is. A slot is a file in memory, whose descriptor comes with the first
reply that uses it. The worker marks a slot as taken on the board, and the loader marks it as free.
"""

from __future__ import annotations

import mmap
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from stoker._code.worker import Settings
from stoker._dataset.fetch import Fetcher
from stoker._dataset.iterable.lane import Lane

SOCKET, BOARD = 3, 4
"""A worker's descriptors."""

MOST_MESSAGE_BYTES = 32 << 10
MOST_DESCRIPTORS = 250

HEADER = struct.Struct("cq")
"""A message to a worker starts with its kind and a number."""

FILES = b"f"
"""Has descriptors for the next job: first the job file, and then those that its pickle shares."""

JOB = b"j"
"""Has a pickled `Seat`."""

END = b"e"
"""The worker drops its dataset, which may hold much memory, or locks on files."""

REQUEST = b"r"
"""Its number is the ticket. The pickled request follows, or is in a file if it is long."""

BOARD_BYTES = 64 << 10

NO_TICKET = (1 << 63) - 1
"""As `Board.least_wanted`, it means that the worker is about to be ended."""

SECONDS_TO_FINISH = 5
"""How long a worker may go on with a batch that nobody wants, as in PyTorch."""


class Board:
    def __init__(self, descriptor: int) -> None:
        memory = memoryview(mmap.mmap(descriptor, BOARD_BYTES))

        self.row = memory[0:8].cast("q")
        """The row that the worker is reading."""

        self.ticket = memory[8:16].cast("q")
        """The request that it is working on, or 0."""

        self.slow = memory[16:24].cast("q")
        """Not 0 while it does what may take minutes: starting, importing or unpickling."""

        self.least_wanted = memory[24:32].cast("q")
        """The worker skips requests with lesser tickets."""

        self.jobs = memory[32:40].cast("q")
        """How many jobs it has begun."""

        self.ends = memory[40:48].cast("q")
        """How many `END` messages it has dealt with."""

        self.is_spent = memory[48:56].cast("q")
        """Not 0 if it has exited because its job needs a new interpreter."""

        self.taken = memory[64:]
        """A byte for each slot."""


class Reply(NamedTuple):
    ticket: int
    slot: int

    begin: int
    end: int
    """Where in the slot the pickled `Contents` are."""

    seconds: float
    cpu_seconds: float


REPLY = struct.Struct("4q2d")


class Placed(NamedTuple):
    """A dense tensor in a slot."""

    offset: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Contents(NamedTuple):
    tensors: list[Placed]

    rest: bytes
    """The pickled batch, with `tensor_numbered` in place of those tensors."""

    skipped: list[str]

    traceback: str
    """If this is not empty, `rest` is an exception."""

    note: Any
    """For an iterable dataset, `Lane.note`."""


def tensor_numbered(number: int) -> Any:
    """The loader's unpickler puts its own function in place of this one."""
    raise NotImplementedError


class Seat(NamedTuple):
    """A worker's place in a job, as `get_worker_info` tells it, and what it needs to unpickle."""

    number: int
    workers: int
    base_seed: int
    path: list[str]
    arguments: list[str]
    folder: str | None
    environment: dict[str, str]

    variables: bytes
    """Those of the user's modules."""

    ranks: tuple[int, int] | None
    """Those of `torch.distributed`, by which many datasets divide their items."""


@dataclass
class Job:
    fetcher: Fetcher | Lane
    init: Callable[[int], object] | None
    settings: Settings

    collators: dict[Any, Any]
    """PyTorch's `default_collate_fn_map`, to which scripts add their own types."""
