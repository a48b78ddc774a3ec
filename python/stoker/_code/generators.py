"""Seeds and restores the global random generators of `random`, NumPy and PyTorch's CPU."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import random
import sys
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any

import numpy.random

# 624 words and a position, as NumPy's C interface has it.
_MT19937_BYTES = 625 * 4

_latest_seed = 0


def torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def seed_all(seed: int) -> None:
    """Seeds all three from 64 bits.

    NumPy and PyTorch use the same algorithm, so each gets a different half of the seed.
    """
    global _latest_seed
    _latest_seed = seed
    random.seed(seed)
    numpy.random.seed(seed & 0xFFFFFFFF)
    if (generator := torch_generator()) is not None:
        generator.manual_seed(seed >> 32)


def note_seed(seed: int) -> None:
    """Makes this the seed that PyTorch gets if it is imported next, and changes no generator."""
    global _latest_seed
    _latest_seed = seed


class LatestSeeds:
    """A dataset whose every sample is the seed that it is read with."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> numpy.uint64:
        return numpy.uint64(_latest_seed)


def save_numpy() -> Callable[[], None]:
    """Returns a function that restores the generator.

    `get_state` and `set_state` take 50 microseconds each, which is longer than a small batch does.
    """
    module: Any = numpy.random
    bits = getattr(module, "get_bit_generator", object)()
    if type(bits) is not numpy.random.MT19937:
        return functools.partial(numpy.random.set_state, numpy.random.get_state(legacy=False))
    address = bits.ctypes.state_address
    words = ctypes.string_at(address, _MT19937_BYTES)
    # Normal numbers are made in pairs. One that takes no bits was left over, and is state too.
    normal = numpy.random.standard_normal()
    was_left_over = ctypes.string_at(address, _MT19937_BYTES) == words

    def restore() -> None:
        if module.get_bit_generator() is not bits:
            module.set_bit_generator(bits)
        numpy.random.seed(0)  # This drops any number that is left over now.
        ctypes.memmove(address, words, _MT19937_BYTES)
        if was_left_over:
            state = numpy.random.get_state(legacy=False)
            numpy.random.set_state(state | {"has_gauss": 1, "gauss": normal})

    restore()
    return restore


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Restores the generators on exit. A PyTorch imported meanwhile gets the latest seed."""
    global _latest_seed
    generator = torch_generator()
    torch_state = None if generator is None else generator.get_state()
    seed, python_state = _latest_seed, random.getstate()
    restore_numpy = save_numpy()
    try:
        yield
    finally:
        _latest_seed = seed
        random.setstate(python_state)
        restore_numpy()
        if generator is not None:
            generator.set_state(torch_state)
        elif (generator := torch_generator()) is not None:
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
