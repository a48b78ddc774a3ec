"""Runs a reader on a thread of the user's process, a bounded number of batches ahead."""

from __future__ import annotations

import atexit
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator

import torch

from stoker._dataset.feed import Failure
from stoker._dataset.iterable.feed import Turn
from stoker._dataset.protocol import SECONDS_TO_FINISH

_running: weakref.WeakSet[ReadAhead] = weakref.WeakSet()


class ReadAhead:
    """It can be paused and go on later, with the batches that it had read."""

    def __init__(self, source: Iterator[Turn], ahead: int) -> None:
        self.turns: deque[Turn] = deque()
        self._source, self._ahead = source, ahead
        self._changed = threading.Condition()
        self._is_wanted = self._is_done = False
        self._thread: threading.Thread | None = None
        _running.add(self)

    @property
    def has_unread(self) -> bool:
        """Whether it holds batches that no loop has taken."""
        with self._changed:
            return any(at is not None and not at.has_ended for _, at, _ in self.turns)

    def has_more(self) -> bool:
        """Waits to see whether another batch comes."""
        self.start()
        while not self.wait(0.05) and not self._is_done:
            pass
        return self.has_unread

    def start(self) -> None:
        gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else None
        with self._changed:
            self._is_wanted = True
            if self._thread is None and not self._is_done:
                self._thread = threading.Thread(
                    target=self._run, args=(gpu,), name="stoker-stream", daemon=True
                )
                self._thread.start()

    def pause(self) -> None:
        """The thread ends once it has finished its batch."""
        with self._changed:
            self._is_wanted = False
            self._changed.notify_all()

    def join(self, seconds: float | None = None) -> None:
        if (thread := self._thread) is not None:
            thread.join(seconds)

    def wait(self, seconds: float) -> bool:
        if not self.turns:
            with self._changed:
                self._changed.wait_for(lambda: self.turns, seconds)
        return bool(self.turns)

    def take(self) -> Turn:
        with self._changed:
            self._changed.notify_all()
            return self.turns.popleft()

    def _run(self, gpu: int | None) -> None:
        while self._has_room():
            turn = self._read(gpu)
            with self._changed:
                self._is_done = turn.position is None or turn.position.has_ended
                self.turns.append(turn)
                self._changed.notify_all()

    def _has_room(self) -> bool:
        """Waits for it. False means that the thread is to end."""
        with self._changed:
            while self._is_wanted and not self._is_done:
                if len(self.turns) < self._ahead:
                    return True
                self._changed.wait()
            self._thread = None
            return False

    def _read(self, gpu: int | None) -> Turn:
        try:
            if gpu is not None and gpu != torch.cuda.current_device():
                torch.cuda.set_device(gpu)
            return next(self._source)
        except BaseException as error:
            return Turn(0, None, Failure(error))


@atexit.register
def _finish_all() -> None:
    """A thread that is inside PyTorch as the interpreter ends would abort the process."""
    readers, give_up = list(_running), time.monotonic() + SECONDS_TO_FINISH
    for each in readers:
        each.pause()
    for each in readers:
        each.join(max(0, give_up - time.monotonic()))
