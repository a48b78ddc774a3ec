"""What the ranks tell each other about their loaders over one iterable dataset.

Each rank's stream may have any length. That is right for a program that allows for it, with `Join`
or a flag that it reduces, so it cannot be refused. But a rank that stands still, beyond the step at
which its neighbour ran out, says why.
"""

from __future__ import annotations

import io
import sys
import threading
import time
import weakref
from collections import Counter
from typing import Any

import torch

from stoker._distributed.agreement import place_in_program
from stoker._distributed.board import Board
from stoker._log import log
from stoker._ranks import torch_ranks

_STUCK_SECONDS = 10.0
_LOOKS = 5
_SECONDS_TO_GATHER = 30.0

_loaders_run: Counter[str] = Counter()


class StreamRanks:
    def __init__(self, dataset_name: str, made_at: str | None = None) -> None:
        self._dataset_name, self._made_at = dataset_name, made_at or place_in_program()
        self._name: str | None = None
        self._total = self._gathers = 0
        self._has_run_out = self._is_watched = False
        self._closed = threading.Event()
        weakref.finalize(self, self._closed.set)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return StreamRanks, (self._dataset_name, self._made_at)

    def if_several(self) -> StreamRanks | None:
        """Call this as a loop begins."""
        if (torch_ranks() or (0, 1))[1] == 1:
            return None
        if self._name is None:
            _loaders_run[self._made_at] += 1
            self._name = f"{self._made_at}.{_loaders_run[self._made_at]}"
        return self

    def took(self) -> None:
        """Steps are counted over all loops, since ranks that drift apart hang only at the end."""
        self._total += 1
        self._thread = threading.get_ident()
        if self._has_run_out:
            self._has_run_out = False
            self._post("end", b"")
        if not self._is_watched and Board.current() is not None:
            self._is_watched = True
            arguments = weakref.ref(self), self._closed
            threading.Thread(target=_watch, args=arguments, daemon=True).start()

    def ran_out(self) -> None:
        self._has_run_out = True
        self._post("end", b"%d" % self._total)

    def gather(self, state: dict[str, Any]) -> dict[str, Any]:
        """Call this on every rank. Rank 0 gets the others' states, or those that come in time."""
        if self.if_several() is None or (ranks := torch_ranks()) is None:
            return {}
        self._gathers += 1
        mark = b"%d:" % self._gathers
        if ranks[0] > 0:
            stream = io.BytesIO()
            torch.save(state, stream)
            self._post("state", mark + stream.getvalue())
            return {}
        states, give_up = {}, time.monotonic() + _SECONDS_TO_GATHER
        for rank in range(1, ranks[1]):
            while not (sent := self._posted("state", rank)).startswith(mark):
                if time.monotonic() > give_up:
                    log(f"rank {rank} has not saved the position of its stream", "warning")
                    break
                time.sleep(0.002)
            else:
                stream = io.BytesIO(sent[len(mark) :])
                states[str(rank)] = torch.load(stream, map_location="cpu", weights_only=False)
        return states

    def close(self) -> None:
        self._closed.set()

    def _post(self, kind: str, content: bytes) -> None:
        if (board := Board.current()) is not None:
            with board.lock:
                board.post(f"{kind}/{self._name}", content)

    def _posted(self, kind: str, rank: int) -> bytes:
        if (board := Board.current()) is None:
            return b""
        with board.lock:
            return board.posted(f"{kind}/{self._name}", rank)

    def _activity(self) -> object:
        """It stays the same while the loop's thread is inside one call."""
        frame = sys._current_frames().get(self._thread)
        return self._total, frame and (id(frame), frame.f_code, frame.f_lasti)

    def _report_if_beyond(self) -> None:
        """If any two ranks differ, then some rank has more than the next one."""
        rank, world = torch_ranks() or (0, 1)
        other = (rank + 1) % world
        if (theirs := self._posted("end", other)) and int(theirs) < self._total:
            log(
                f"rank {rank} has stood still for {_STUCK_SECONDS:g} s after taking {self._total} "
                f"batches of the {self._dataset_name}, which ran out on rank {other} after "
                f"{int(theirs)}; if it is in a collective call, that will never be met (give all "
                "ranks the same number of steps, as with itertools.islice over an endless stream, "
                "or train inside DistributedDataParallel's join())",
                "error",
            )


def _watch(reference: weakref.ref[StreamRanks], closed: threading.Event) -> None:
    before, looks = None, 0
    while not closed.wait(_STUCK_SECONDS / _LOOKS) and (ranks := reference()) is not None:
        now = ranks._activity()
        before, looks = now, looks + 1 if now == before else 0
        # The neighbour may run out later, so this asks again, ever more rarely.
        rounds, rest = divmod(looks, _LOOKS)
        if rest == 0 and rounds.bit_count() == 1:
            ranks._report_if_beyond()
        del ranks
