"""Saves and restores what a stream's items depend on, apart from its iterator.

That is the random generators, and the attributes that earlier loops have changed, such as a count
of epochs or a list of files that is shuffled in place.
"""

from __future__ import annotations

import copy
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from stoker._code import held
from stoker._dataset.marks import GLOBAL, from_plain, plain

_ATOMS = frozenset((type(None), bool, int, float, str, bytes))
_MOST_OBJECTS = 50_000


class Carrier:
    def __init__(self, roots: object, *, is_kept: bool) -> None:
        """`is_kept` says that this copy of the dataset serves more than one loop."""
        self._roots = roots
        self._globals: dict[str, Any] = {}
        self._generators: dict[str, Any] = {}
        self._at_start: dict[str, object] = {}
        self._originals: dict[str, Any] = {}
        if is_kept:
            self._originals = {path: _copy(value) for path, _, _, value in self._attributes()}

    def for_reader(self, *, has_globals: bool) -> Carrier:
        """A copy, which may see to the global generators as well as the held ones."""
        made = copy.copy(self)
        made._globals = GLOBAL if has_globals else {}
        return made

    def capture(self) -> bytes:
        self._generators = self._globals | held.find(self._roots)
        generators = {name: plain(held.state_of(each)) for name, each in self._generators.items()}
        attributes = {
            path: value
            for path, _, _, value in (self._attributes() if self._originals else ())
            if self._originals.get(path, value) != value
        }
        return pickle.dumps({"generators": generators, "attributes": attributes})

    def begin_loop(self) -> bytes:
        captured = self.capture()
        self._at_start = {
            name: _fingerprint(held.state_of(each)) for name, each in self._generators.items()
        }
        return captured

    def restore(self, captured: bytes) -> None:
        saved = pickle.loads(captured)
        for path, owner, name, value in list(self._attributes()) if self._originals else ():
            wanted = saved["attributes"].get(path, self._originals.get(path, value))
            if wanted != value and type(value) is list:  # Other objects may refer to it.
                value[:] = _copy(wanted)
            elif wanted != value:
                vars(owner)[name] = _copy(wanted)
        self._generators = self._globals | held.find(self._roots)
        self.restore_generators(saved["generators"])

    def advanced(self) -> dict[str, Any]:
        """The states of the generators that have been drawn from since `begin_loop`."""
        states = ((name, held.state_of(each)) for name, each in self._generators.items())
        return {
            name: plain(state)
            for name, state in states
            if _fingerprint(state) != self._at_start.get(name)
        }

    def restore_generators(self, states: dict[str, Any]) -> None:
        for name, state in states.items():
            if name in self._generators:
                held.restore(self._generators[name], from_plain(state))

    def _attributes(self) -> Iterator[tuple[str, object, str, Any]]:
        """None and booleans are left out, since they often say whether a file has been opened."""
        room = _MOST_OBJECTS
        for path, owner in held.walk(self._roots):
            if not type(owner).__dictoffset__ or isinstance(owner, type):
                continue
            for name, value in list(object.__getattribute__(owner, "__dict__").items()):
                if value is not None and type(value) is not bool and (size := _size(value, room)):
                    room -= size
                    yield f"{path}.{name}", owner, name, value


def _fingerprint(state: Any) -> object:
    """A value that `==` can compare."""
    if isinstance(state, dict):
        return [_fingerprint(each) for each in state.values()]
    if isinstance(state, torch.Tensor):
        state = state.numpy()
    return state.tobytes() if isinstance(state, np.ndarray) else state


def _copy(value: Any) -> Any:
    return value if type(value) in _ATOMS else copy.deepcopy(value)


def _size(value: object, most: int) -> int:
    """The number of objects in a value, or 0 if it is too large or is not plain data."""
    queue: list[Any] = [value]
    for each in queue:
        if type(each) in _ATOMS:
            continue
        if type(each) not in (list, tuple, dict) or len(queue) + len(each) > most:
            return 0
        queue += [*each, *each.values()] if type(each) is dict else each
    return len(queue)
