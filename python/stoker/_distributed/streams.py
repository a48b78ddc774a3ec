"""What the ranks tell each other about their loaders over one iterable dataset.

Each rank's stream may have any length. That is right for a program that allows for it, with `Join`,
a flag that it reduces, or a loop that begins again. So uneven streams are refused only once they
have left every rank waiting for another, with the longer one still inside its loop. After the loop
a long wait may be sound, as when an evaluation's results are gathered, so it is only told of.
"""

from __future__ import annotations

import io
import os
import sys
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from stoker._distributed.agreement import place_in_program
from stoker._distributed.board import Board
from stoker._distributed.standstill import Standstill
from stoker._log import log
from stoker._ranks import torch_ranks

# The ranks are stuck once all have waited for so many looks, and so many times their longest step.
_LOOK_SECONDS = 1.0
_LOOKS = 20
_STEPS = 5

_SECONDS_TO_GATHER = 30.0

_loaders_run: Counter[str] = Counter()
_watches: weakref.WeakKeyDictionary[Board, _Watch] = weakref.WeakKeyDictionary()


class StreamRanks:
    def __init__(self, dataset_name: str, made_at: str | None = None) -> None:
        self._dataset_name, self._made_at = dataset_name, made_at or place_in_program()
        self._name: str | None = None
        self._total = self._gathers = 0
        self._has_run_out = False
        self._loop: Callable[[], object] = lambda: None
        self._took_at = self._longest_step = 0.0

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return StreamRanks, (self._dataset_name, self._made_at)

    def if_several(self) -> StreamRanks | None:
        """Call this as a loop begins."""
        if (torch_ranks() or (0, 1))[1] == 1 or (board := Board.current()) is None:
            return None
        if self._name is None:
            _loaders_run[self._made_at] += 1
            self._name = f"{self._made_at}.{_loaders_run[self._made_at]}"
        with board.lock:
            if board not in _watches:
                _watches[board] = _Watch(board)
            _watches[board].add(self)
        return self

    @property
    def is_in_loop(self) -> bool:
        return self._loop() is not None and not self._has_run_out

    def took(self, loop: object, *, is_first: bool) -> None:
        """Steps are counted over all loops, since ranks that drift apart hang only at the end."""
        self._total += 1
        before, self._took_at = self._took_at, time.monotonic()
        if is_first:
            self._loop = weakref.ref(loop)
        else:
            self._longest_step = max(self._longest_step, self._took_at - before)
        if self._has_run_out:
            self._has_run_out = False
            _post(f"end/{self._name}", b"")

    def ran_out(self) -> None:
        self._has_run_out = True
        _post(f"end/{self._name}", b"%d" % self._total)

    def gather(self, state: dict[str, Any]) -> dict[str, Any]:
        """Call this on every rank. Rank 0 gets the others' states, or those that come in time."""
        if self.if_several() is None or (ranks := torch_ranks()) is None:
            return {}
        self._gathers += 1
        key, mark = f"state/{self._name}", b"%d:" % self._gathers
        if ranks[0] > 0:
            stream = io.BytesIO()
            torch.save(state, stream)
            _post(key, mark + stream.getvalue())
            return {}
        states, give_up = {}, time.monotonic() + _SECONDS_TO_GATHER
        for rank in range(1, ranks[1]):
            while not (sent := _posted(key, rank)).startswith(mark):
                if time.monotonic() > give_up:
                    log(f"rank {rank} has not saved the position of its stream", "warning")
                    break
                time.sleep(0.002)
            else:
                stream = io.BytesIO(sent[len(mark) :])
                states[str(rank)] = torch.load(stream, map_location="cpu", weights_only=False)
        return states

    def fault(self, rank: int, world: int, waited: float) -> str | None:
        """Says why this rank has waited so many seconds, if the reason is a step too many.

        If any two ranks differ, then some rank has taken more steps than the next one.
        """
        usual, other = _STEPS * self._longest_step, (rank + 1) % world
        if waited < usual:
            return None
        if time.monotonic() - waited - self._took_at > usual + _LOOKS * _LOOK_SECONDS:
            return None  # The program went on to other things after that step.
        if not (theirs := _posted(f"end/{self._name}", other)) or int(theirs) >= self._total:
            return None
        return (
            f"the {self._dataset_name} ran out on rank {other} after {int(theirs)} batches, but "
            f"rank {rank} has taken {self._total}, and the ranks are now waiting for each other "
            "(give all ranks the same number of steps, as with itertools.islice over an endless "
            "stream, or train inside DistributedDataParallel's join())"
        )


class _Watch:
    """A thread for the life of the process group, since a rank may wait after its loader's end."""

    def __init__(self, board: Board) -> None:
        self._loaders: weakref.WeakSet[StreamRanks] = weakref.WeakSet()
        self._gpu: int | None = None
        self._board, self._world = weakref.ref(board), torch.distributed.get_world_size()
        threading.Thread(target=self._run, name="stoker-ranks", daemon=True).start()

    def add(self, loader: StreamRanks) -> None:
        """Call this with the board's lock."""
        self._gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else None
        self._loaders.add(loader)

    def _run(self) -> None:
        standstill, was_stuck, has_told = Standstill(), False, False
        while (board := self._board()) is not None:
            looks = standstill.look(self._gpu)
            with board.lock:
                if was_stuck != (was_stuck := looks >= _LOOKS):
                    board.post("stuck", b"1" * was_stuck)
                faults = self._faults(board, looks * _LOOK_SECONDS) if was_stuck else {}
                if fault := faults.get(True):
                    # No exception can reach a thread that is inside a collective call.
                    print(f"stoker.Error: {fault}", file=sys.stderr, flush=True)
                    os._exit(1)
                if faults and not has_told:
                    log(f"this job may be hung: {faults[False]}", "warning")
                has_told = was_stuck and (has_told or bool(faults))
            del board
            time.sleep(_LOOK_SECONDS)

    def _faults(self, board: Board, waited: float) -> dict[bool, str]:
        """By whether the loader is still in its loop."""
        faults = {
            each.is_in_loop: fault
            for each in self._loaders
            if (fault := each.fault(board.rank, self._world, waited))
        }
        others = (board.posted("stuck", n) or board.read(n).has_left for n in range(self._world))
        return faults if faults and all(others) else {}


def _post(name: str, content: bytes) -> None:
    if (board := Board.current()) is not None:
        with board.lock:
            board.post(name, content)


def _posted(name: str, rank: int) -> bytes:
    if (board := Board.current()) is None:
        return b""
    with board.lock:
        return board.posted(name, rank)
