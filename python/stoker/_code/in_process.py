"""`workers=0`: Python code runs in the thread that waits for a batch, where a debugger can stop it.

One worker still does all the rest, and asks this process for each call. Running them only during
waits is what lets the program's own generators be left as they were.
"""

from __future__ import annotations

import bdb
import contextlib
import functools
import math
import os
import socket
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from stoker._code import generators
from stoker._code.faults import ExplainedError, explain
from stoker._code.host import Host

# The loader looks for its batch only between turns, and waits as long as this before the next.
_IDLE_SECONDS = 0.025
_TURN_SECONDS = 0.25

# Between two tries of a read, as in base/system/backoff.hpp.
_LONGEST_PAUSE = 5


class RemoteHost:
    """A worker's end. It has the methods of `Host`."""

    def __init__(self, door: int) -> None:
        # Each worker has a line of its own, so one that dies leaves no half of a message behind.
        near, far = socket.socketpair()
        with far, socket.socket(fileno=door) as shared:
            socket.send_fds(shared, [b"."], [far.fileno()])
        self._line = Connection(near.detach())

    def __getattr__(self, method: str) -> Callable[..., object]:
        return functools.partial(self._call, method)

    def _call(self, *request: object) -> object:
        try:
            self._line.send(request)
            succeeded, reply = self._line.recv()
        except (EOFError, OSError):
            os._exit(1)  # The next worker asks again.
        if not succeeded:
            raise ExplainedError(*reply)
        return reply


class Server:
    """The end in the loader's process."""

    def __init__(self, host: Host, timeout: float) -> None:
        self._host = host
        self._timeout = timeout
        self._first_fault = self._last_fault = -math.inf
        self._door, self.workers_door = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._line: Connection | None = None
        self._request: tuple[Any, ...] | None = None

    def close(self) -> None:
        self._hang_up()
        self._door.close()
        self.workers_door.close()

    def take_turn(self) -> None:
        """Answers calls while they keep coming. One that is interrupted is made again."""
        if self._request is None and not self._listen(0):
            return
        end = time.monotonic() + _TURN_SECONDS
        with generators.kept(), generators.watching_imports():
            self._answer()
            while time.monotonic() < end and self._listen(_IDLE_SECONDS):
                self._answer()

    def _listen(self, seconds: float) -> bool:
        while ready := wait([self._line or self._door], seconds):
            if ready[0] is self._door:
                self._line = Connection(socket.recv_fds(self._door, 1, 1)[1][0])
                seconds = _IDLE_SECONDS
                continue
            with self._whole_message() as line:
                self._request = line.recv()
                return True
        return False

    def _answer(self) -> None:
        assert self._request is not None
        method, *arguments = self._request
        try:
            reply = True, getattr(self._host, method)(*arguments)
        except bdb.BdbQuit:
            raise
        except Exception as error:
            reply = False, self._explain(error)
        with self._whole_message() as line:
            self._request = None
            line.send(reply)

    def _explain(self, error: Exception) -> tuple[str, str]:
        """The worker has no timeout here, so this ends its wait for storage."""
        kind, message = explain(error)
        if kind != "IoFault":
            return kind, message
        now = time.monotonic()
        if now - self._last_fault > self._timeout + _LONGEST_PAUSE:
            self._first_fault = now
        self._last_fault = now
        return kind if now - self._first_fault < self._timeout else "LastingFault", message

    @contextlib.contextmanager
    def _whole_message(self) -> Iterator[Connection]:
        """A line is of no use after part of a message."""
        assert self._line is not None
        try:
            yield self._line
        except (EOFError, OSError):
            self._hang_up()
        except BaseException:
            self._hang_up()
            raise

    def _hang_up(self) -> None:
        if self._line is not None:
            self._line.close()
        self._line = self._request = None
