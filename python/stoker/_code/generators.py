"""Seeds and restores the global random generators of `random`, NumPy and PyTorch's CPU."""

from __future__ import annotations

import contextlib
import importlib
import random
import sys
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any

import numpy.random

_latest_seed = 0


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def seed_all(seed: int) -> None:
    """Seeds all three from 64 bits.

    NumPy and PyTorch use the same algorithm, so each gets a different half of the seed.
    """
    global _latest_seed
    _latest_seed = seed
    random.seed(seed)
    numpy.random.seed(seed & 0xFFFFFFFF)
    if (generator := _torch_generator()) is not None:
        generator.manual_seed(seed >> 32)


class LatestSeeds:
    """A dataset whose every sample is the seed that it is read with."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> numpy.uint64:
        return numpy.uint64(_latest_seed)


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Restores the generators on exit. A PyTorch imported meanwhile gets the latest seed."""
    global _latest_seed
    generator = _torch_generator()
    torch_state = None if generator is None else generator.get_state()
    seed, python_state = _latest_seed, random.getstate()
    numpy_state = numpy.random.get_state(legacy=False)
    try:
        yield
    finally:
        _latest_seed = seed
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)
        if generator is not None:
            generator.set_state(torch_state)
        elif (generator := _torch_generator()) is not None:
            generator.manual_seed(seed >> 32)


@contextlib.contextmanager
def watching_imports(
    around: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
) -> Iterator[None]:
    """Runs this thread's imports inside `around`, and keeps them from changing a sample's draws.

    An import runs only in the first sample that reaches it, and may draw random numbers, seed the
    generators, or load PyTorch. Python has no public hook for the end of an import, so this wraps
    the private function that every import goes through.
    """
    machinery: Any = importlib._bootstrap
    load, thread, importing = machinery._find_and_load, get_ident(), False

    def watched(name: str, *arguments: object) -> object:
        nonlocal importing
        if importing or name in sys.modules or get_ident() != thread:
            return load(name, *arguments)
        importing = True
        try:
            with around(), preserved():
                seed_all(0)
                return load(name, *arguments)
        finally:
            importing = False

    machinery._find_and_load = watched
    try:
        yield
    finally:
        machinery._find_and_load = load
