"""Keeps this rank's ledger in the store of the default process group, and reads other ranks'.

Each rank has keys of its own, and no call waits for a key. If the store fails, as it does once the
process that serves it has ended, the checks stop and the job goes on.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import datetime
import logging
import os
import sys
import threading
import time
import weakref
from collections import Counter
from typing import Any

import torch.distributed as dist

from stoker._distributed.ledger import Claim, Ledger, describe_lone_epoch

# How long a rank that leaves waits for news of an epoch that it seems to have run alone.
_PATIENCE_SECONDS = 10.0

_log = logging.getLogger("stoker")
_boards: weakref.WeakKeyDictionary[Any, Board] = weakref.WeakKeyDictionary()

# A child of a rank has its parent's group, but must not speak for that rank.
_inherited_groups: list[Any] = []
os.register_at_fork(after_in_child=lambda: _inherited_groups.append(_default_group()))


class Board:
    """Use its members only while you hold `lock`."""

    has_been_made = False

    def __init__(self, store: Any, rank: int) -> None:
        Board.has_been_made = True
        self.rank = rank
        self.lock = threading.RLock()
        self.ledger = Ledger()
        self.claims: list[Claim] = []
        self.threads: set[int] = set()
        self.has_raised = False

        self.loaders_made: set[str] = set()
        """A digest of each loader's place in the program and its settings."""

        self.loaders_run: Counter[str] = Counter()
        """By place in the program, how many loaders have got past a first batch."""

        self.neighbours: dict[str, tuple[int, str]] = {}
        """For each sequence of batches, the rank to compare with and the loader's name."""

        self._store = store
        self._process = os.getpid()
        # torchrun's store outlives the workers that it restarts, and a group that is made anew.
        self._prefix = f"stoker/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}/"

    @staticmethod
    def current() -> Board | None:
        """The board of the default group, which ends when that group or the process does."""
        group = _default_group()
        if group is not None and group not in _boards:
            board = _boards[group] = Board(_default_store(), dist.get_rank())
            key = f"{board._prefix}generation/{board.rank}"
            board.ledger.generation = board._call("add", key, 1) or 0
            board.publish()
            # This must not outlast the group, or a store that it serves would keep its port.
            weakref.finalize(group, board._leave)
        return None if group is None else _boards[group]

    def publish(self) -> None:
        self._call("set", f"{self._prefix}ledger/{self.rank}", self.ledger.to_json())

    def read(self, rank: int) -> Ledger:
        """That rank's ledger, which is empty if it has published none for this group."""
        # Unlike `get`, this returns at once if there is no such key.
        text = self._call("compare_set", f"{self._prefix}ledger/{rank}", "", "")
        ledger = Ledger.from_json(text) if text else Ledger(is_complete=text is not None)
        return ledger if ledger.generation in (0, self.ledger.generation) else Ledger()

    def post(self, name: str, content: bytes) -> None:
        """Publishes something beside the ledger."""
        self._call("set", self._key_of(name, self.rank), content)

    def posted(self, name: str, rank: int) -> bytes:
        return self._call("compare_set", self._key_of(name, rank), "", "") or b""

    def _key_of(self, name: str, rank: int) -> str:
        return f"{self._prefix}{name}/{self.ledger.generation}/{rank}"

    def settle(self, rank: int, theirs: Ledger) -> str | None:
        """Drops the claims that this ledger decides, and describes the first that it refutes."""
        decided = [claim for claim in self.claims if claim.rank == rank]
        refuted = [claim for claim in decided if claim.is_refuted(self.ledger, theirs)]
        met = [claim for claim in decided if not theirs.lacks(claim.sequence, claim.loops)]
        self.claims = [claim for claim in self.claims if claim not in refuted + met]
        return refuted[0].describe(self.rank) if refuted else None

    def _call(self, method: str, *arguments: object) -> Any:
        if self._store is None or os.getpid() != self._process:
            return None
        try:
            return getattr(self._store, method)(*arguments)
        except Exception as error:
            _log.info("the ranks' loaders are no longer compared, as the store failed: %s", error)
            self._store = None
            return None

    def _leave(self) -> None:
        # After a failure, missing epochs are no news.
        if os.getpid() == self._process and not self.has_raised and not _has_crashed():
            with self.lock:
                self.ledger.has_left = True
                self.publish()
                if fault := self._await_claims() or self._find_missed_epoch():
                    _fail_at_exit(fault)
        self._store = None

    def _await_claims(self) -> str | None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pause = 0.01
        while self.claims and self._store is not None:
            for rank in {claim.rank for claim in self.claims}:
                if fault := self.settle(rank, self.read(rank)):
                    return fault
            if self.claims and time.monotonic() > deadline:
                claim = self.claims[0]
                _log.warning(
                    "stoker: rank %d has not yet begun an epoch of %s of which rank %d has run its "
                    "share; if it never does, part of the data is not loaded (to give one rank all "
                    "the data, make its loader with shard=(0, 1))",
                    *(claim.rank, claim.loader, self.rank),
                )
                break
            time.sleep(pause if self.claims else 0)
            pause = min(2 * pause, 1)
        return None

    def _find_missed_epoch(self) -> str | None:
        """Looks for an epoch that a rank which has already left ran without this one."""
        # A store that a rank serves may be gone by now, and PyTorch would print a stack trace.
        if not _has_torchruns_store():
            return None
        for rank in {rank for rank, _ in self.neighbours.values()}:
            theirs = self.read(rank)
            for sequence, (neighbour, loader) in self.neighbours.items():
                count = theirs.counts.get(sequence)
                is_known = neighbour == rank and theirs.has_left and count is not None
                if is_known and count and self.ledger.lacks(sequence, count.finished):
                    return describe_lone_epoch(loader, rank, self.rank)
        return None


def _default_group() -> Any:
    return dist.group.WORLD if dist.is_available() and dist.is_initialized() else None


def _default_store() -> Any:
    with contextlib.suppress(Exception):  # The MPI back end has none.
        return dist.distributed_c10d._get_default_store()
    return None


def _has_crashed() -> bool:
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


def _fail_at_exit(fault: str) -> None:
    """Reports an error where none can be raised, and makes the process's exit status 1.

    Python ignores exceptions in finalizers and exit handlers. The C library runs its own handlers
    after Python's, so the program's cleanup is not cut short.
    """
    print(f"stoker.Error: {fault}", file=sys.stderr, flush=True)
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(1), None)


def _has_torchruns_store() -> bool:
    """Whether torchrun serves the store, which then lasts until every rank has exited."""
    return os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"


def _store_of_destroyed_group() -> Any:
    """Connects to torchrun's store again, or returns None."""
    # `init_process_group` sets this hook, so a program that a rank merely starts does not have it.
    was_a_rank = getattr(sys.excepthook, "__name__", "") == "_distributed_excepthook"
    if not was_a_rank or not _has_torchruns_store():
        return None
    with contextlib.suppress(Exception):
        address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
        store = dist.TCPStore(*address, timeout=datetime.timedelta(seconds=2))
        # These are the prefixes that the default group's keys had.
        return dist.PrefixStore("0/", dist.PrefixStore("default_pg", store))
    return None


@atexit.register
def _leave_without_a_loader() -> None:
    """Tells the others that this rank, which made no sharded loader, will not run one."""
    if Board.has_been_made or any(group is not None for group in _inherited_groups):
        return
    if _default_group() is not None:
        if dist.get_world_size() > 1:
            Board(_default_store(), dist.get_rank())._leave()
    elif os.environ.get("WORLD_SIZE") != "1" and (store := _store_of_destroyed_group()) is not None:
        Board(store, int(os.environ["RANK"]))._leave()
