"""Gives each job the user's own modules as a newly forked worker would have them.

A worker imports them anew for each job, so that nothing is left of the job before. It then gives
their plain variables, and their classes', the values that they have in the loader's process.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import enum
import gc
import importlib
import os
import pathlib
import pickle
import sys
import traceback
import types
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any, NamedTuple

import numpy as np

from stoker._code import held, pickles

_ATOMS = frozenset((type(None), bool, int, float, complex, str, bytes, range, pathlib.PosixPath))
_MOST_OBJECTS = 100_000
_MOST_ARRAY_BYTES = 1 << 20


class _Variables(NamedTuple):
    plain: dict[str, object]

    others: list[str]
    """The names of those that cannot be sent."""


def plain_variables() -> bytes:
    """Call this in the loader's process. The result is for `Modules.begin`."""
    found: dict[str, dict[str, _Variables]] = {}
    for name, members in _own_modules().items():
        found[name] = {"": _variables_in(members)}
        for key, kind in list(members.items()):
            is_class = issubclass(type(kind), type) and not issubclass(kind, enum.Enum)
            if is_class and kind.__module__ == name:
                found[name][key] = _variables_in(vars(kind))
    return pickle.dumps(found)


class Modules:
    """A worker's side."""

    def __init__(self) -> None:
        self._kept = {name.partition(".")[0] for name in sys.modules}
        self._forgotten: set[str] = set()
        self._unset: dict[str, dict[str, _Variables]] = {}
        gc.freeze()  # `forget` need not look through PyTorch.

    def begin(self, variables: bytes) -> None:
        self._unset = pickle.loads(variables)
        importlib.invalidate_caches()
        self.set_variables()

    def set_variables(self) -> None:
        """Call this after each import."""
        for name in [name for name in self._unset if name in sys.modules]:
            module = sys.modules[name]
            for key, variables in self._unset.pop(name).items():
                owner = _members_of(module).get(key) if key else module
                if isinstance(owner, type | types.ModuleType):
                    _set(owner, variables)

    def forget(self) -> None:
        own = _own_modules()
        # A compiled module cannot be loaded twice, and may refer to the rest of its package.
        kept = self._kept | {
            name.partition(".")[0]
            for name, members in own.items()
            if members["__file__"].endswith(tuple(EXTENSION_SUFFIXES))
        }
        names = [name for name in own if name.partition(".")[0] not in kept]
        del own
        for name in names:
            del sys.modules[name]
        for name in names:  # A namespace package has no file, and so stays.
            parent, _, child = name.rpartition(".")
            _members_of(sys.modules.get(parent)).pop(child, None)
        self._forgotten.update(names)
        self._unset = {}
        pickles.forget_classes()
        if names:
            gc.collect()

    def is_from_importing_again(self, error: BaseException) -> bool:
        """Such a module may have registered a name with a library, which refuses it this time."""
        return any(
            frame.f_code.co_name == "<module>"
            and frame.f_globals.get("__name__") in self._forgotten
            for frame, _ in traceback.walk_tb(error.__traceback__)
        )


def _members_of(module: object) -> dict[str, Any]:
    """Does not wake a module that loads itself on first use."""
    if not issubclass(type(module), types.ModuleType):
        return {}
    members: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return members


def _own_modules() -> dict[str, dict[str, Any]]:
    """Leaves out the script, whose variables are pickled with the functions that use them."""
    found = {}
    for name, module in sys.modules.copy().items():
        members = _members_of(module)
        file = members.get("__file__")
        is_own = type(file) is str and held.is_users_file(name, file) and os.path.isabs(file)
        if is_own and members.get("__name__") != "__main__":
            found[name] = members
    return found


def _variables_in(members: Any) -> _Variables:
    variables = _Variables({}, [])
    for name, value in list(members.items()):
        if name.startswith("__"):
            continue
        if _is_plain(value):
            variables.plain[name] = value
        else:
            variables.others.append(name)
    return variables


def _is_plain(value: object) -> bool:
    queue: list[Any] = [value]
    for each in queue:
        kind = type(each)
        if kind in _ATOMS:
            continue
        if kind in (argparse.Namespace, types.SimpleNamespace):
            queue.append(vars(each))
        elif kind in (list, tuple, set, frozenset, dict, collections.OrderedDict):
            if len(queue) + len(each) > _MOST_OBJECTS:
                return False
            queue += [*each, *each.values()] if isinstance(each, dict) else each
        elif kind is np.ndarray or issubclass(kind, np.generic):
            if each.dtype.hasobject or each.nbytes > _MOST_ARRAY_BYTES:
                return False
        else:
            return False
    return True


def _set(owner: object, variables: _Variables) -> None:
    here = vars(owner)
    # The loader's process has made something on first use that this one lacks. A private variable
    # may say that it has been made.
    is_behind = any(name in here and _is_plain(here[name]) for name in variables.others)
    for name, value in variables.plain.items():
        if is_behind and name.startswith("_"):
            continue
        # An equal value stays, since other objects may refer to it.
        is_comparable = name in here and _is_plain(here[name])
        if not is_comparable or pickle.dumps(here[name]) != pickle.dumps(value):
            with contextlib.suppress(AttributeError, TypeError):  # The class is immutable.
                setattr(owner, name, value)
