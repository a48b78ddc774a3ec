"""The loader's end of one Python worker."""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence

from stoker._code import launch, pickles
from stoker._dataset import protocol
from stoker._dataset.protocol import Board, Reply
from stoker._dataset.slots import Slot
from stoker._errors import WorkerError

_PROGRAM = (
    "import os, sys; os.closerange(5, 1 << 16); parent = int(sys.argv[1]); "
    "sys.path[:] = sys.argv[2:]; from stoker._dataset.serve import main; main(parent)"
)

# As the library does for its own workers.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")}
_BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")

_SECONDS_TO_DIE = 2


def environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _BINDINGS}
    own = dict(entry.split("=", 1) for entry in launch.environment())
    return inherited | _ONE_THREAD | own | {"CUDA_VISIBLE_DEVICES": ""}


class Worker:
    """Neither sending nor receiving ever waits for the process."""

    def __init__(self) -> None:
        self.slots: dict[int, Slot] = {}

        self.loans = 0
        """How many of its slots the user's tensors are in."""

        self.code: dict[str, int] = {}
        """When each file of the modules that it has imported for its jobs was last written."""

        self.released_at = 0.0
        """When its last job was ended, by `time.monotonic`."""

        self._ends = 0
        self._outbox: deque[tuple[bytes, list[int]]] = deque()
        self._parent = os.getpid()
        self._ending: str | None = None
        self.socket, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.socket.setblocking(False)
        with far, pickles.file_in_memory("stoker-board") as file:
            file.truncate(protocol.BOARD_BYTES)
            self.board = Board(file.fileno())
            self.board.slow[0] = 1
            self.pid = _spawn(far.fileno(), file.fileno())

    @property
    def has_unsent(self) -> bool:
        return bool(self._outbox)

    @property
    def is_loading(self) -> bool:
        return bool(self.board.ticket[0]) and self.is_alive()

    @property
    def has_job(self) -> bool:
        """After `end_job`, whether it may still be running the user's code."""
        return self.board.jobs[0] > 0 and self.board.ends[0] < self._ends and self.is_alive()

    def end_job(self) -> None:
        self._ends += 1
        self.released_at = time.monotonic()
        self.send(protocol.END, 0)

    def send(self, kind: bytes, number: int, body: bytes = b"", files: Sequence[int] = ()) -> None:
        message = protocol.HEADER.pack(kind, number)
        copies = [os.dup(file) for file in files]
        if len(message) + len(body) <= protocol.MOST_MESSAGE_BYTES:
            message += body
        else:
            with pickles.file_in_memory("stoker-message") as file:
                file.write(body)
                copies.append(os.dup(file.fileno()))
        self._outbox.append((message, copies))
        self.flush()

    def flush(self) -> None:
        """A worker that has died is noticed by `receive`."""
        while self._outbox and self.socket.fileno() < 0:  # It has been ended.
            self._drop_oldest()
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while self._outbox:
                message, files = self._outbox[0]
                if files:
                    socket.send_fds(self.socket, [message], files)
                else:
                    self.socket.send(message, socket.MSG_NOSIGNAL)
                self._drop_oldest()

    def receive(self) -> Iterator[tuple[Reply, Slot]]:
        """Yields the replies that have come. Raises EOFError after the last of a dead worker."""
        while True:
            try:
                message, files, flags, _ = socket.recv_fds(self.socket, protocol.REPLY.size, 1)
            except BlockingIOError:
                return
            except ConnectionResetError:  # It left requests unread. Its replies can still be read.
                continue
            if not message:
                raise EOFError
            if flags & socket.MSG_CTRUNC:
                self.end()
                raise WorkerError("this process has too many open files; raise `ulimit -n`")
            reply = Reply._make(protocol.REPLY.unpack(message))
            if files:
                with open(files[0], "rb") as file:
                    memory = mmap.mmap(file.fileno(), 0)
                self.slots[reply.slot] = Slot(memory, self.board, reply.slot)
            yield reply, self.slots[reply.slot]

    def is_alive(self) -> bool:
        if self._ending is None and os.getpid() == self._parent:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                self._ending = _describe(os.waitstatus_to_exitcode(status)) if pid else None
            except ChildProcessError:  # This program reaps its own children.
                self._ending = "ended"
            return self._ending is None
        return False

    def kill(self) -> None:
        if self.is_alive():
            os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> None:
        give_up = time.monotonic() + _SECONDS_TO_DIE
        while self.is_alive() and time.monotonic() < give_up:
            time.sleep(0.001)

    def end(self) -> str:
        """Ends the process if it still runs, and returns how it ended."""
        self.kill()
        self.wait()
        while self._outbox:
            self._drop_oldest()
        self.socket.close()
        self.slots.clear()
        return self._ending or "is stuck in the kernel"

    def _drop_oldest(self) -> None:
        for file in self._outbox.popleft()[1]:
            os.close(file)


def _describe(code: int) -> str:
    if code >= 0:
        return f"exited unexpectedly with status {code}"
    hint = ", which is also what running out of memory sends" if code == -signal.SIGKILL else ""
    return f"was killed by signal {-code} ({signal.strsignal(-code)}{hint})"


def _spawn(*descriptors: int) -> int:
    if not sys.executable:
        raise WorkerError("Python workers need sys.executable; set num_workers to 0")
    # By way of higher numbers, in case one of the descriptors already has the number of the other.
    above = max(*descriptors, protocol.BOARD) + 1
    actions: list[tuple[object, ...]] = []
    for step, descriptor in enumerate(descriptors):
        actions.append((os.POSIX_SPAWN_DUP2, descriptor, above + step))
    for step, target in enumerate((protocol.SOCKET, protocol.BOARD)):
        actions.append((os.POSIX_SPAWN_DUP2, above + step, target))
    actions.append((os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0))
    arguments = [
        *launch.interpreter_flags(),
        "-c",
        _PROGRAM,
        str(os.getpid()),
        *launch.prelude()[0],
    ]
    # In this process's group, Ctrl-C would look like a crash of every worker.
    return os.posix_spawn(
        sys.executable,
        [sys.executable, *arguments],
        environment(),
        file_actions=actions,
        setpgroup=0,
        setsigmask=(),
    )
