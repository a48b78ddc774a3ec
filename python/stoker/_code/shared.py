"""Keeps what this process shares with others shared in its workers, as a fork would.

That is any array or tensor in shared memory, and the objects of `multiprocessing`. They are pickled
as references to file descriptors, which the workers get beside the pickle.
"""

from __future__ import annotations

import bisect
import contextlib
import functools
import mmap
import multiprocessing
import os
import pickle
from collections.abc import Iterator, Sequence
from multiprocessing import context, reduction, sharedctypes, synchronize
from typing import Any

# In a worker, the descriptors that came with the pickle that it is reading.
_received: list[int] = []


class _Descriptor:
    """What `multiprocessing` pickles in place of a file descriptor."""

    def __init__(self, number: int) -> None:
        self._number = number

    def detach(self) -> int:
        return os.dup(_received[self._number])


class Sharing:
    """Collects the descriptors for one pickle. `multiprocessing` takes it for a new process."""

    DupFd = _Descriptor

    def __init__(self) -> None:
        self.descriptors: list[int] = []
        self._numbers: dict[str, int | None] = {}

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def duplicate_for_child(self, descriptor: int) -> int:
        self.descriptors.append(os.dup(descriptor))
        return len(self.descriptors) - 1

    @contextlib.contextmanager
    def pickling(self) -> Iterator[None]:
        context.set_spawning_popen(self)  # type: ignore[arg-type]
        try:
            yield
        finally:
            context.set_spawning_popen(None)

    def reduce(self, thing: Any) -> Any:
        """Returns how to pickle an object of `multiprocessing`, or else NotImplemented."""
        kind = type(thing)
        if issubclass(kind, synchronize.SemLock):
            _give_name(thing)
        elif issubclass(kind, synchronize.Condition):
            _give_name(thing._lock)
            thing._make_methods()
        elif issubclass(kind, sharedctypes.SynchronizedBase):
            _give_name(thing._lock)
            thing.acquire, thing.release = thing._lock.acquire, thing._lock.release
        reducer = reduction.ForkingPickler._extra_reducers.get(kind)  # type: ignore[attr-defined]
        # PyTorch's reducers are there too, and would move every tensor into shared memory.
        if reducer is None or not reducer.__module__.startswith("multiprocessing."):
            return NotImplemented
        is_private_ctype = reducer.__name__ == "reduce_ctype" and not hasattr(thing, "_wrapper")
        return NotImplemented if is_private_ctype else reducer(thing)

    def mapping_at(self, address: int) -> tuple[int, int, int, int, str] | None:
        at = bisect.bisect(self._mappings, (address + 1,)) - 1
        return self._mappings[at] if at >= 0 and address < self._mappings[at][1] else None

    def memory(self, address: int, size: int) -> SharedRange | None:
        """Returns a stand-in for these bytes, if they are in writable shared memory."""
        if size == 0 or (mapping := self.mapping_at(address)) is None:
            return None
        begin, _, offset, inode, path = mapping
        if (key := f"{inode} {path}") not in self._numbers:
            self._numbers[key] = self._open(inode, path)
        number = self._numbers[key]
        return None if number is None else SharedRange(number, offset + address - begin, size)

    @functools.cached_property
    def _mappings(self) -> list[tuple[int, int, int, int, str]]:
        """The begin, end, offset, inode and path of each. Batches are not meant to be shared."""
        with open("/proc/self/maps", errors="surrogateescape") as lines:
            rows = [line.split(None, 5) for line in lines if " rw-s " in line]
        return [
            (int(span[0], 16), int(span[1], 16), int(row[2], 16), int(row[4]), row[5].rstrip("\n"))
            for row in rows
            if len(row) == 6 and "stoker-" not in row[5].rpartition("/memfd:")[2][:7]
            for span in [row[0].split("-")]
        ]

    @functools.cached_property
    def _open_files(self) -> dict[tuple[int, str], int]:
        files = {}
        for name in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                files[os.fstat(int(name)).st_ino, os.readlink(f"/proc/self/fd/{name}")] = int(name)
        return files

    def _open(self, inode: int, path: str) -> int | None:
        """Returns None for memory that no file holds, such as CUDA's pinned memory."""
        if path.startswith("/dev/") and not path.startswith("/dev/shm/"):
            return None
        if (descriptor := self._open_files.get((inode, path))) is not None:
            return self.duplicate_for_child(descriptor)
        if not os.path.isfile(path):
            return None
        self.descriptors.append(os.open(path, os.O_RDWR))
        return len(self.descriptors) - 1


class SharedRange:
    """Unpickles as a memoryview of the same memory."""

    def __init__(self, number: int, offset: int, size: int) -> None:
        self._arguments = (number, offset, size)

    def __reduce__(self) -> Any:
        return _view_of_file, self._arguments


@functools.cache
def _mapped(number: int) -> mmap.mmap:
    return mmap.mmap(_received[number], 0)


def _view_of_file(number: int, offset: int, size: int) -> memoryview:
    return memoryview(_mapped(number))[offset : offset + size]


@contextlib.contextmanager
def receiving(descriptors: Sequence[int]) -> Iterator[None]:
    """In a worker, lets a pickle find its descriptors."""
    _received[:] = descriptors
    try:
        yield
    finally:
        _mapped.cache_clear()


def _give_name(lock: Any) -> None:
    """Only a fork can pass on a lock that was made for forking, so it gets a new semaphore."""
    old = getattr(lock, "_semlock", None)
    if old is None or old.name is not None:
        return
    if multiprocessing.active_children() or multiprocessing.parent_process() or old._count():
        raise pickle.PicklingError(
            f"it holds a {type(lock).__name__} that forked processes may be using; make it with "
            'multiprocessing.get_context("spawn")'
        )
    spawning = multiprocessing.get_context("spawn")
    synchronize.SemLock.__init__(lock, old.kind, old._get_value(), old.maxvalue, ctx=spawning)
