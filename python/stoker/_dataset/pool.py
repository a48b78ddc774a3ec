"""The feed that loads batches in Python workers, and replaces those that die or hang.

It has no thread. Workers have their requests ahead of time and slots for their answers, so they go
on while the loop trains, and are looked after while it waits for a batch.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import pickle
import select
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from stoker._dataset import protocol, reserve
from stoker._dataset.feed import Counts, ErrorLimit, Failure
from stoker._dataset.fetch import Request
from stoker._dataset.interrupts import Deferral
from stoker._dataset.job import JobFile, dump_request
from stoker._dataset.process import Worker
from stoker._dataset.protocol import Contents, Reply
from stoker._dataset.slots import Slot, ToGpu, ToHost, unpickle
from stoker._errors import Interrupted, WorkerError
from stoker._log import log

_POLL_MILLISECONDS = 50
_SLOW_SECONDS = 600

# A batch fails once it has cost this much. A crash costs 1 and a hang 2.
_MOST_BLAME = 3

# Workers pass from pool to pool, so no two requests of this process may have the same ticket.
_tickets = itertools.count(1)


@dataclass
class Task:
    ticket: int
    seat: Seat
    body: bytes
    indices: object = None
    blame: int = 0
    outcome: tuple[Worker, Reply, Slot] | Failure | None = None


@dataclass
class Seat:
    number: int
    worker: Worker

    blame: int = 0
    """For deaths outside any request, since the last reply."""

    progress: object = None
    since: float = field(default_factory=time.monotonic)


def contents_of(reply: Reply, slot: Slot) -> Contents:
    contents: Contents = pickle.loads(slot.memory[reply.begin : reply.end])
    return contents


class Crew:
    """The workers of one job, and their requests. A subclass says what to ask of which."""

    def __init__(
        self,
        job: JobFile,
        counts: Counts,
        timeout: float,
        interrupt: Callable[[], object] | None,
        is_persistent: bool,
    ) -> None:
        """Starts each worker when there is a first request for it."""
        self.job, self._counts = job, counts
        self._timeout, self._interrupt = timeout, interrupt
        self._owner, self._is_persistent = os.getpid(), is_persistent
        self._seats: list[Seat] = []
        self._tasks: dict[int, Task] = {}
        self._transfer: ToHost | ToGpu = ToHost()
        self._watched = time.monotonic()

        self._is_torn = False
        """Whether a message to or from a worker may have been lost, or sent twice."""

    def wait(self) -> None:
        if os.getpid() != self._owner:
            raise WorkerError("this loop was begun before a fork; begin another in the child")
        if self._is_torn:
            reserve.stop([seat.worker for seat in self._seats])
            with Deferral():
                for seat in self._seats:
                    self._restart(seat)
                self._is_torn = False
        task = next(iter(self._tasks.values()))
        if task.outcome is None:
            with Deferral(), self._exchanging():
                self._receive(task.seat)
        while task.outcome is None:
            self._poll()

    def _deliver_to(self, device: torch.device) -> None:
        self._transfer = ToHost() if device.type == "cpu" else ToGpu(device, self._counts)

    def _seat(self, number: int) -> Seat:
        for seat in self._seats:
            if seat.number == number:
                return seat
        self._seats.append(Seat(number, self._start(number)))
        self._counts.workers = len(self._seats)
        return self._seats[-1]

    def _send(self, seat: Seat, body: bytes | Failure, indices: object = None) -> None:
        task = Task(next(_tickets), seat, b"", indices)
        if isinstance(body, Failure):
            task.outcome = body
        else:
            task.body = body
            seat.worker.send(protocol.REQUEST, task.ticket, body)
        self._tasks[task.ticket] = task

    @contextlib.contextmanager
    def _exchanging(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._is_torn = True
            raise

    def _drop_requests(self) -> None:
        if os.getpid() != self._owner:
            return
        least = next(_tickets)
        for seat in self._seats:
            seat.worker.board.least_wanted[0] = least
        self._forget_requests()

    def _forget_requests(self) -> None:
        """The workers still answer them."""
        if os.getpid() != self._owner:
            return
        for task in self._tasks.values():
            if isinstance(task.outcome, tuple):
                task.outcome[2].release()
        self._tasks.clear()
        self._transfer = ToHost()  # This lets go of the latest batch.

    def end(self) -> None:
        """Leaves the workers for other loops."""
        self._drop_requests()
        seats, self._seats = self._seats, []
        workers = [seat.worker for seat in seats] if os.getpid() == self._owner else []
        if self._is_torn:
            reserve.stop(workers)
        elif workers:
            for worker in workers:
                worker.end_job()
            reserve.give_back(workers)
        self.job.close()

    def _start(self, number: int) -> Worker:
        worker = reserve.take(self.job.code)
        self.job.send_to(worker, number)
        return worker

    def _poll(self) -> None:
        """Waits a short while for any worker, and then looks for those that hang."""
        poll, seats = select.poll(), {}
        for seat in self._seats:
            worker = seat.worker
            poll.register(worker.socket, select.POLLIN | select.POLLOUT * worker.has_unsent)
            seats[worker.socket.fileno()] = seat
        ready = poll.poll(_POLL_MILLISECONDS)
        with Deferral(), self._exchanging():
            for descriptor, _ in ready:
                self._receive(seats[descriptor])
            if not ready:
                self._watch()
        if self._interrupt is not None and self._interrupt():
            raise Interrupted("interrupted")

    def _receive(self, seat: Seat) -> None:
        worker = seat.worker
        worker.flush()
        try:
            for reply, slot in worker.receive():
                seat.blame = 0
                task = self._tasks.get(reply.ticket)
                if task is None or task.outcome is not None:
                    slot.release()
                else:
                    task.outcome = worker, reply, slot
        except EOFError:
            # Its socket closes a moment before its status can be had.
            worker.wait()
            self._replace(seat, worker.end(), blame=1)

    def _watch(self) -> None:
        now = time.monotonic()
        for seat in self._seats:
            board = seat.worker.board
            waited_for = [task.ticket for task in self._waiting(seat)][:1]
            progress = (waited_for, board.ticket[0], board.row[0], board.slow[0])
            limit = max(_SLOW_SECONDS, self._timeout) if board.slow[0] else self._timeout
            # Time that was not spent here, as when the whole job is suspended, counts for little.
            if progress != seat.progress or not waited_for:
                seat.progress, seat.since = progress, now
            elif now - self._watched > 1:
                seat.since += now - self._watched - 1
            if not seat.worker.is_alive():  # A process that it forked may hold its socket open.
                self._replace(seat, seat.worker.end(), blame=1)
            elif now - seat.since > limit:
                seat.worker.end()
                self._replace(seat, f"timed out after {limit:g} seconds", blame=2)
        self._watched = now

    def _waiting(self, seat: Seat) -> list[Task]:
        return [task for task in self._tasks.values() if task.seat is seat and not task.outcome]

    def _replace(self, seat: Seat, ending: str, blame: int) -> None:
        old = seat.worker
        if old.board.is_spent[0]:
            self._restart(seat)
            return
        problem = f"DataLoader worker {seat.number} (pid {old.pid}) {ending}"
        culprit = self._tasks.get(old.board.ticket[0])
        if culprit is not None and culprit.outcome is None:
            culprit.blame += blame
            problem += f" {self._describe(culprit, max(0, old.board.row[0]))}"
            lost = [culprit] if culprit.blame >= _MOST_BLAME else []
        else:
            seat.blame += blame
            lost = self._waiting(seat) if seat.blame >= _MOST_BLAME else []
        for task in lost:
            task.outcome = Failure(WorkerError(f"{problem}, as did those before it"))
        if not lost:
            log(f"{problem}; starting another", "warning")
        self._counts.worker_restarts += 1
        self._restart(seat)

    def _describe(self, task: Task, row: int) -> str:
        return f"at row {row} of the batch {task.indices!r:.200}"

    def _restart(self, seat: Seat) -> None:
        seat.worker, seat.progress = self._start(seat.number), None
        for task in self._waiting(seat):
            seat.worker.send(protocol.REQUEST, task.ticket, task.body)

    def _unpack(self, worker: Worker, reply: Reply, slot: Slot, contents: Contents) -> Any:
        self._counts.transform_seconds += reply.seconds
        self._counts.worker_cpu_seconds += reply.cpu_seconds
        transfer = ToHost() if contents.traceback else self._transfer
        try:
            batch = unpickle(contents.rest, transfer.take(worker, slot, contents.tensors))
        except Exception as error:
            return Failure(RuntimeError(contents.traceback) if contents.traceback else error)
        if contents.traceback:
            batch.__cause__ = WorkerError(contents.traceback.rstrip())
            return Failure(batch)
        return batch


class Pool(Crew):
    """Deals the requests of a map-style dataset to its workers in turn."""

    least_ahead = 0

    size = 1
    """The number of workers."""

    def begin_loop(self, device: torch.device, limit: ErrorLimit) -> None:
        self._drop_requests()
        self._turns = itertools.cycle(range(self.size))
        self._deliver_to(device)
        self._limit = limit

    def submit(self, request: Request) -> None:
        with self._exchanging():
            seat = self._seat(next(self._turns))
            try:
                body: bytes | Failure = dump_request(request)
            except Exception as error:
                body = Failure(error)
            self._send(seat, body, request.indices)

    def take(self) -> Any:
        with self._exchanging():
            outcome = self._tasks.pop(next(iter(self._tasks))).outcome
            if not isinstance(outcome, tuple):
                return outcome
            contents = contents_of(*outcome[1:])
            batch = self._unpack(*outcome, contents)
            return batch if type(batch) is Failure else self._limit.check(batch, contents.skipped)

    def close(self) -> None:
        self._drop_requests() if self._is_persistent else self.end()
