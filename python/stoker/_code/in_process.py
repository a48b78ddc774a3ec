"""`workers=0`: Python code runs in the thread that waits for a batch, where a debugger can stop it.

One worker process still does everything else, and sends each call here over a socket. The calls run
only while the program waits for a batch, so its random generators can be restored afterwards.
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

# The loader checks for its batch only between spells of serving. A spell ends when the worker has
# been silent for the first of these times, or has been served for the second.
_IDLE_SECONDS = 0.025
_SERVE_SECONDS = 0.25

# The longest pause between two tries of a read, as in base/system/backoff.hpp.
_LONGEST_PAUSE = 5


class RemoteHost:
    """Stands in for `Host` in the worker, and forwards each call to the `Server`."""

    def __init__(self, listener: int) -> None:
        # Each worker makes its own connection, so one that dies leaves no partial message for the
        # next.
        near, far = socket.socketpair()
        with far, socket.socket(fileno=listener) as shared:
            socket.send_fds(shared, [b"."], [far.fileno()])
        self._connection = Connection(near.detach())

    def __getattr__(self, method: str) -> Callable[..., object]:
        return functools.partial(self._call, method)

    def _call(self, *request: object) -> object:
        try:
            self._connection.send(request)
            succeeded, reply = self._connection.recv()
        except (EOFError, OSError):
            os._exit(1)  # The pool starts another worker, which repeats the call.
        if not succeeded:
            raise ExplainedError(*reply)
        return reply


class Server:
    """Runs the worker's calls in the loader's process."""

    def __init__(self, host: Host, timeout: float) -> None:
        self._host = host
        self._timeout = timeout
        self._first_fault = self._last_fault = -math.inf
        self._listener, self.workers_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._connection: Connection | None = None
        self._request: tuple[Any, ...] | None = None

    def close(self) -> None:
        self._disconnect()
        self._listener.close()
        self.workers_end.close()

    def serve_for_a_while(self) -> None:
        """Answers calls as long as they keep coming. An interrupted call is run again later."""
        if self._request is None and not self._listen(0):
            return
        end = time.monotonic() + _SERVE_SECONDS
        with generators.preserved(), generators.watching_imports():
            self._answer()
            while time.monotonic() < end and self._listen(_IDLE_SECONDS):
                self._answer()

    def _listen(self, seconds: float) -> bool:
        while ready := wait([self._connection or self._listener], seconds):
            if ready[0] is self._listener:
                self._connection = Connection(socket.recv_fds(self._listener, 1, 1)[1][0])
                seconds = _IDLE_SECONDS
                continue
            with self._whole_message() as connection:
                self._request = connection.recv()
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
        with self._whole_message() as connection:
            self._request = None
            connection.send(reply)

    def _explain(self, error: Exception) -> tuple[str, str]:
        """Explains an error, and reports storage as lost once it has failed for the whole timeout.

        The worker cannot do that itself, since its timeout is off to allow for debugging.
        """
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
        """Drops the connection if a message is cut off, since the stream cannot be resumed."""
        assert self._connection is not None
        try:
            yield self._connection
        except (EOFError, OSError):
            self._disconnect()
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._request = None
