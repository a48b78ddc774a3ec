"""The program of a Python worker. It outlives its jobs, since importing PyTorch takes seconds."""

from __future__ import annotations

import contextlib
import os
import pickle
import random
import select
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data._utils import collate, worker

from stoker._code import generators, held, pickles, shared
from stoker._code.worker import prepare_interpreter
from stoker._dataset import protocol
from stoker._dataset.fetch import Fetcher
from stoker._dataset.iterable.lane import Lane
from stoker._dataset.modules import Modules
from stoker._dataset.packing import Packer
from stoker._dataset.protocol import Board, Job, Seat


def _exception_of(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    error = kind.__new__(kind)
    error.args = arguments
    return error


class _Portable:
    """Pickles an exception without calling its `__init__` again, whose arguments may be any."""

    def __init__(self, error: BaseException, whole: bool) -> None:
        self._error, self._whole = error, whole

    def __reduce__(self) -> Any:
        error, kind = self._error, type(self._error)
        if not self._whole:
            return _exception_of, (kind, (str(error),))
        if not hasattr(kind.__init__, "__code__") or hasattr(kind.__reduce__, "__code__"):
            return error.__reduce__()
        return _exception_of, (kind, error.args), vars(error)


class _Server:
    def __init__(self, board: Board) -> None:
        self._socket = socket.socket(fileno=protocol.SOCKET)
        self._board, self._modules = board, Modules()
        self._packer = Packer(self._board)
        self._files: list[int] = []
        self._seat: Any = None
        self._job: Fetcher | Lane | Exception | None = None

    def run(self) -> None:
        board = self._board
        with generators.watching_imports(self._importing):
            while True:
                board.slow[0] = 0
                message, files, _, _ = socket.recv_fds(
                    self._socket, protocol.MOST_MESSAGE_BYTES, protocol.MOST_DESCRIPTORS
                )
                if not message:
                    return
                kind, number = protocol.HEADER.unpack_from(message)
                body = message[protocol.HEADER.size :]
                if kind == protocol.FILES:
                    self._files += files
                    continue
                if files:
                    with open(files[0], "rb") as file:
                        body = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
                if kind == protocol.JOB:
                    self._begin_job(pickle.loads(body))
                elif kind == protocol.END:
                    self._job = worker._worker_info = None
                    self._modules.forget()
                    board.ends[0] += 1
                else:
                    # In this order, a loader that drops its requests and then finds no ticket
                    # knows that none of them will be begun.
                    board.row[0], board.ticket[0] = 0, number
                    if number >= board.least_wanted[0]:
                        self._answer(number, body)
                    board.ticket[0] = 0

    @contextlib.contextmanager
    def _importing(self) -> Iterator[None]:
        with self._slow():
            try:
                yield
            except Exception as error:
                if self._modules.is_from_importing_again(error):
                    self._board.is_spent[0] = 1
                    os._exit(0)
                raise
            self._modules.set_variables()

    @contextlib.contextmanager
    def _slow(self) -> Iterator[None]:
        self._board.slow[0] += 1
        try:
            yield
        finally:
            self._board.slow[0] -= 1

    def _begin_job(self, seat: Seat) -> None:
        self._seat, self._job, worker._worker_info = seat, None, None
        self._board.jobs[0] += 1
        if self._board.least_wanted[0] == protocol.NO_TICKET:
            return
        try:
            with self._slow():
                self._job = self._open_job(seat)
        except Exception as error:
            self._job = error
        while self._files:
            os.close(self._files.pop())

    def _open_job(self, seat: Seat) -> Fetcher | Lane:
        sys.path[:], sys.argv[:] = seat.path, seat.arguments
        os.environ.clear()
        os.environ.update(seat.environment)
        if seat.folder is not None and os.path.isdir(seat.folder):
            os.chdir(seat.folder)
        generators.seed_all(0)
        _show_ranks(seat.ranks)
        self._modules.begin(seat.variables)
        with shared.receiving(self._files[1:]):
            job: Job = pickles.read_job_file(self._files[0])
        job.settings.apply()
        collate.default_collate_fn_map.clear()
        collate.default_collate_fn_map.update(job.collators)
        if job.collators.get(torch.Tensor) is collate.collate_tensor_fn:
            collate.default_collate_fn_map[torch.Tensor] = self._packer.stack

        seed = seat.base_seed + seat.number
        generators.seed_all(held.mix(seed))
        random.seed(seed)
        np.random.seed(worker._generate_state(seat.base_seed, seat.number))
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        worker._worker_info = worker.WorkerInfo(
            id=seat.number, num_workers=seat.workers, seed=seed, dataset=job.fetcher.dataset
        )
        if job.init is not None:
            job.init(seat.number)
        job.fetcher.prepare(self._board.row)
        return job.fetcher

    def _answer(self, ticket: int, body: bytes) -> None:
        board, packer = self._board, self._packer
        began, cpu_began = time.monotonic(), time.process_time()
        packer.begin()
        begin, end = self._load(body)
        spent = time.monotonic() - began, time.process_time() - cpu_began
        files = [] if packer.new_file is None else [packer.new_file]
        reply = protocol.REPLY.pack(ticket, packer.slot, begin, end, *spent)
        socket.send_fds(self._socket, [reply], files) if files else self._socket.send(reply)
        board.ticket[0] = 0
        packer.end()

    def _load(self, body: bytes) -> tuple[int, int]:
        job = self._job
        if job is None or isinstance(job, Exception):
            return self._pack_error(job or RuntimeError("a worker got a request before its job"))
        try:
            batch = job(pickle.loads(body))
            return self._packer.pack(batch, job.skipped, self._note)
        except Exception as error:
            return self._pack_error(error)

    @property
    def _note(self) -> object:
        return self._job.note if isinstance(self._job, Lane) else None

    def _pack_error(self, error: Exception) -> tuple[int, int]:
        text = (
            f"Caught {type(error).__name__} in DataLoader worker process {self._seat.number}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        for whole in (True, False):
            with contextlib.suppress(Exception):
                return self._packer.pack(_Portable(error, whole), [], self._note, text)
        return self._packer.pack(RuntimeError(text), [], self._note, text)


def _show_ranks(ranks: tuple[int, int] | None) -> None:
    """Makes `get_rank` and `get_world_size` answer as in a forked worker. A collective raises."""
    if dist.is_available() and (ranks is not None or dist.is_initialized()):
        dist.distributed_c10d._update_default_pg(ranks and dist.ProcessGroup(*ranks))


def _end_with_parent(parent: int, board: Board) -> None:
    """Runs on a thread, so that it works however long a sample takes."""
    hang_up = select.poll()
    hang_up.register(protocol.SOCKET, select.POLLHUP)
    # A child that the parent has forked may keep the socket open.
    while os.getppid() == parent and not hang_up.poll(1000):
        pass
    board.least_wanted[0] = protocol.NO_TICKET
    give_up = time.monotonic() + protocol.SECONDS_TO_FINISH
    while board.ticket[0] and time.monotonic() < give_up:
        time.sleep(0.01)
    os._exit(0)


def main(parent: int) -> None:
    for descriptor in (protocol.SOCKET, protocol.BOARD):
        os.set_inheritable(descriptor, False)
    prepare_interpreter()
    board = Board(protocol.BOARD)
    threading.Thread(target=_end_with_parent, args=(parent, board), daemon=True).start()
    with contextlib.suppress(ConnectionError):
        _Server(board).run()
    os._exit(0)  # A thread of the user's must not keep the process alive.
