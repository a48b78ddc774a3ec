"""Finds and seeds the random generators that an object holds, as albumentations' transforms do.

Each worker has a copy of such a generator. Left alone, the copies would repeat each other's draws,
and a sample would depend on what its worker had loaded before.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import random
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from stoker._code.generators import seed_all

_ATOMS = frozenset((str, bytes, int, float, bool, type(None), np.ndarray, types.ModuleType))
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})

# The search must not take time in proportion to the data. So a long container is taken to hold
# generators only if its first item does, and the search ends after so many objects.
_LONG = 256
_MOST_OBJECTS = 20_000


def mix(*parts: object) -> int:
    """64 bits that depend on these numbers and texts, and are the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def find(root: object, without: object = None) -> dict[str, Any]:
    """Returns the generators that `root` leads to, each by the shortest path to it.

    The paths are the same in a pickled copy. The global generators are left out, and so is what
    only `without` leads to.
    """
    return {
        path: thing
        for path, thing in walk(root, without)
        if _is_generator(thing) and not _is_global(thing)
    }


def walk(root: object, without: object = None) -> Iterator[tuple[str, Any]]:
    """Yields the objects that `root` leads to, apart from plain values, each with its path."""
    seen: dict[int, object] = {id(without): without}
    queue: deque[tuple[str, object]] = deque([("", root)])
    while queue and len(seen) < _MOST_OBJECTS:
        path, thing = queue.popleft()
        if id(thing) in seen:
            continue
        seen[id(thing)] = thing
        yield path, thing
        if not _is_generator(thing):
            parts = _parts_of(thing)
            queue += [(f"{path}.{name}", part) for name, part in parts if type(part) not in _ATOMS]


def seed(generator: Any, bits: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(bits).state
    elif isinstance(generator, np.random.RandomState):
        generator.seed(bits & 0xFFFFFFFF)
    elif isinstance(generator, random.Random):
        generator.seed(bits)
    else:
        generator.manual_seed(bits)


def seed_with_globals(generators: Mapping[str, object], bits: int) -> None:
    """Seeds the global generators, and those that `find` returned."""
    seed_all(bits)
    for path, generator in generators.items():
        seed(generator, mix(path, bits))


def advance(generator: Any) -> None:
    """Draws one number."""
    if isinstance(generator, np.random.Generator | np.random.RandomState | random.Random):
        generator.random()
    else:
        sys.modules["torch"].rand((), generator=generator, device=generator.device)


def state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _is_generator(thing: Any) -> bool:
    kind = type(thing)
    if issubclass(kind, np.random.Generator | np.random.RandomState | random.Random):
        return not issubclass(kind, random.SystemRandom)
    return kind is getattr(sys.modules.get("torch"), "Generator", None)


def _is_global(generator: object) -> bool:
    functions: tuple[Any, ...] = (random.random, np.random.rand)
    torch_default = getattr(sys.modules.get("torch"), "default_generator", None)
    return generator is torch_default or any(generator is each.__self__ for each in functions)


def _parts_of(thing: Any) -> Iterator[tuple[object, object]]:
    """Runs none of the object's own code, which could read data or never end."""
    kind = type(thing)
    if issubclass(kind, type):
        for base in thing.__mro__:
            if _is_users(base.__module__):
                yield from sorted(vars(base).items())
        return
    if kind is types.FunctionType:
        yield from _variables_of(thing)
    elif kind in (types.MethodType, types.BuiltinMethodType):
        yield from (("self", thing.__self__), ("function", getattr(thing, "__func__", None)))
    elif issubclass(kind, functools.partial):
        yield from (("function", thing.func), ("args", thing.args), ("keywords", thing.keywords))
    elif issubclass(kind, dict):
        yield from _items(dict.values(thing), dict.__len__(thing))
    elif issubclass(kind, list | tuple):
        plain: Any = list if issubclass(kind, list) else tuple
        yield from _items(plain.__iter__(thing), plain.__len__(thing))
    if kind.__module__ != "builtins":
        yield "class", kind
        yield from _attributes_of(thing)


def _items(items: Iterable[object], count: int) -> Iterator[tuple[object, object]]:
    each = iter(items)
    first = list(itertools.islice(each, 1))
    if count <= _LONG or _holds_one(first[0]):
        yield from enumerate(itertools.chain(first, each))


def _holds_one(item: object, depth: int = 4) -> bool:
    if type(item) in _ATOMS or _is_generator(item) or depth == 0:
        return _is_generator(item)
    # What its class holds is the same for every item.
    parts = vars(item).values() if type(item).__dictoffset__ and type(item) is not type else ()
    if type(item) in (list, tuple):
        parts = item[:8]  # type: ignore[index]
    return any(_holds_one(part, depth - 1) for part in parts)


def _attributes_of(thing: object) -> Iterator[tuple[object, object]]:
    names = [
        name
        for base in type(thing).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType
    ]
    for name in ("__dict__", *names):
        try:
            value = object.__getattribute__(thing, name)
        except AttributeError:
            continue
        yield from list(value.items()) if name == "__dict__" else [(name, value)]


def _variables_of(function: types.FunctionType) -> Iterator[tuple[object, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
    if _is_users(function.__module__):
        yield "defaults", function.__defaults__
        codes = [function.__code__]
        for code in codes:
            codes += [each for each in code.co_consts if type(each) is types.CodeType]
            yield from ((name, function.__globals__.get(name)) for name in code.co_names)


def _is_users(module: str | None) -> bool:
    """Whether the module is not an installed library, whose classes and globals lead too far."""
    if module == "__main__":
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return bool(file) and is_users_file(str(module), str(file))


def is_users_file(module: str, file: str) -> bool:
    is_installed = file.startswith(_LIBRARIES) or "-packages/" in file
    return not is_installed and module.partition(".")[0] != "stoker"
