"""Tells, from another thread, how long the main thread has been waiting in one collective call."""

from __future__ import annotations

import sys
import threading
from typing import Any

import torch

# A thread that waits for the other ranks on the CPU is in one of these modules.
_WAITING = (
    "torch.distributed.distributed_c10d",
    "torch.distributed.algorithms.join",
    "torch.nn.parallel.distributed",
    "torch.autograd.graph",
)

# A call to CUDA would spoil a graph that the main thread is capturing, which never takes this long.
_LOOKS_BEFORE_CUDA = 5


class Standstill:
    def __init__(self) -> None:
        self._place: object = None
        self._looks = 0
        self._event: Any = None

    def look(self, gpu: int | None) -> int:
        """Returns for how many looks it has been waiting, or 0 if it may be doing anything else."""
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        if frame is None:
            return 0
        # Keeping the frame would keep its tensors, so a mark tells it from that of a later call.
        place = frame.f_code, frame.f_lasti
        if frame.f_trace_opcodes and place == self._place:
            self._looks += 1
        else:
            frame.f_trace_opcodes = frame.f_trace is None
            self._place, self._looks, self._event = place, 0, None
        if frame.f_globals.get("__name__") in _WAITING:
            return self._looks
        return self._looks if gpu is not None and self._is_gpu_stuck(gpu) else 0

    def _is_gpu_stuck(self, gpu: int) -> bool:
        """A collective on a GPU returns at once, and holds up what is queued after it."""
        if self._looks < _LOOKS_BEFORE_CUDA:
            return False
        if self._event is None:
            with torch.cuda.device(gpu):
                self._event = torch.cuda.default_stream().record_event()
            return False
        if self._event.query():
            self._looks, self._event = 0, None
        return self._event is not None
