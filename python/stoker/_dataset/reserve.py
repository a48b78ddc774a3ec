"""Keeps workers between loops, for any loader of this process, and decides how many to start.

An interpreter takes seconds to import PyTorch. So a loop that ends leaves its workers here, and the
next loop sends them a new copy of its dataset.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
import weakref
from pathlib import Path

from stoker._dataset import protocol
from stoker._dataset.process import Worker

_WORKER_BYTES = 400 << 20

# A program that makes a new loader for each epoch is without any for a moment.
_SECONDS_WITHOUT_LOADER = 10

# Waiting this long for a worker to finish an unwanted batch is quicker than starting another.
_SECONDS_TO_WAIT = 2

_idle: list[Worker] = []
_started: weakref.WeakSet[Worker] = weakref.WeakSet()
_users: weakref.WeakSet[object] = weakref.WeakSet()


def take(code: dict[str, int] | None = None) -> Worker:
    """Returns an idle worker or a new one. `code` is as in `Worker.code`."""
    while (worker := _take_idle()) is not None:
        if worker.is_alive() and is_current(worker, code or {}):
            return worker
        stop([worker])
    worker = Worker()
    _started.add(worker)
    return worker


def _take_idle() -> Worker | None:
    """Passes over workers that are busy with an unwanted batch, and ends those that stay so."""
    while True:
        may_wait = False
        for worker in _idle[::-1]:
            is_loading, seconds = worker.is_loading, time.monotonic() - worker.released_at
            if is_loading and seconds < protocol.SECONDS_TO_FINISH:
                may_wait |= seconds < _SECONDS_TO_WAIT
                continue
            try:
                _idle.remove(worker)
            except ValueError:  # Another thread has taken it.
                continue
            if not is_loading:
                return worker
            worker.end()
        if not may_wait:
            return None
        time.sleep(0.001)


def is_current(worker: Worker, code: dict[str, int]) -> bool:
    """Whether it has imported none of these files before they were edited, as in a notebook."""
    return all(worker.code.get(file, written) == written for file, written in code.items())


def give_back(workers: list[Worker]) -> None:
    _idle.extend(reversed(workers))
    if not _users:
        _end_later()


def keep_for(user: object) -> None:
    """Idle workers live as long as any such object does, and a little longer."""
    if user not in _users:
        _users.add(user)
        weakref.finalize(user, _end_later).atexit = False


def end_idle() -> None:
    ending = []
    with contextlib.suppress(IndexError):
        while True:
            ending.append(_idle.pop())
    stop(ending)


def stop(workers: list[Worker]) -> None:
    """Ends workers, but first gives them time to finish a batch, which may hold locks or files."""
    try:
        for worker in workers:
            if worker.is_alive():
                worker.board.least_wanted[0] = protocol.NO_TICKET
                worker.end_job()
        give_up = time.monotonic() + protocol.SECONDS_TO_FINISH
        for worker in workers:
            while worker.has_job and time.monotonic() < give_up:
                worker.flush()
                time.sleep(0.001)
    finally:
        for worker in workers:
            worker.kill()
    for worker in workers:
        worker.end()


def affordable(wanted: int, job_bytes: int, ranks: int) -> int:
    """Returns how many workers fit in this rank's share of the free memory, and at least 1."""
    # Unpickled objects take several times the bytes of their pickle.
    each = _WORKER_BYTES + 4 * job_bytes
    return max(1, min(wanted, len(_idle) + _free_bytes() // max(1, ranks) // each))


def _free_bytes(root: Path = Path("/")) -> int:
    free = _numbers_in(root / "proc/meminfo").get("MemAvailable:", 1 << 40) << 10
    groups = root / "sys/fs/cgroup"
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            top = groups / controllers
            limit, used = ("limit_in_bytes", "total_rss") if controllers else ("max", "anon")
            own = top / path.lstrip("/")
            for group in (each for each in (own, *own.parents) if each.is_relative_to(top)):
                with contextlib.suppress(OSError, ValueError):  # It may have no limit.
                    most = int((group / f"memory.{limit}").read_text())
                    free = min(free, most - _numbers_in(group / "memory.stat").get(used, 0))
    return max(0, free)


def _numbers_in(file: Path) -> dict[str, int]:
    try:
        return {row[0]: int(row[1]) for row in map(str.split, file.read_text().splitlines())}
    except (IndexError, OSError, ValueError):
        return {}


def _end_later() -> None:
    if _idle and not list(_users) and not sys.is_finalizing():
        timer = threading.Timer(_SECONDS_WITHOUT_LOADER, lambda: None if _users else end_idle())
        timer.daemon = True
        with contextlib.suppress(RuntimeError):  # The interpreter is shutting down.
            timer.start()


@atexit.register
def _stop_all() -> None:
    stop([worker for worker in list(_started) if worker.is_alive()])


os.register_at_fork(after_in_child=_idle.clear)
