"""Gives each lane its own state of the random generators that a worker's lanes share."""

from __future__ import annotations

import pickle
import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stoker._code import generators, held

_GLOBAL: Any = random.random.__self__  # type: ignore[attr-defined]


def _shared(found: Mapping[str, Any]) -> dict[str, Any]:
    """All but NumPy's global generator, whose state is slow to get in this way."""
    everything = {"random": _GLOBAL, **found}
    if (torch := generators.torch_generator()) is not None:
        everything["torch"] = torch
    return everything


def _plain(state: Any) -> Any:
    """A tensor's pickle differs from one process to the next."""
    return state.numpy() if hasattr(state, "numpy") else state


class LaneRandomness:
    """Inside `with`, the global generators and the `found` ones go on where this lane left them.

    So a lane draws the same numbers, whatever else its worker runs in between.
    """

    def __init__(self, found: Mapping[str, Any], seed: int) -> None:
        self._found = found
        self._seed = seed
        self._states: dict[str, Any] = {}
        self._unused: dict[str, bytes] = {}
        self._restore_numpy: Callable[[], None] | None = None

    def __enter__(self) -> None:
        shared = _shared(self._found)
        if shared.keys() - self._states.keys():
            held.seed_with_globals(self._found, self._seed)
        generators.note_seed(self._seed)
        for path, state in self._states.items():
            held.restore(shared[path], state)
        if self._restore_numpy is not None:
            self._restore_numpy()

    def __exit__(self, *exception: object) -> None:
        self._states = {path: held.state_of(each) for path, each in _shared(self._found).items()}
        self._restore_numpy = generators.save_numpy()

    def _all_states(self) -> dict[str, bytes]:
        states = {path: held.state_of(each) for path, each in _shared(self._found).items()}
        states["numpy"] = np.random.get_state(legacy=False)
        return {path: pickle.dumps(_plain(state)) for path, state in states.items()}

    def save(self) -> dict[str, bytes]:
        """The states of the generators that the lane has used. Each takes kilobytes."""
        with self:
            states = self._all_states()
        if states.keys() != self._unused.keys():
            held.seed_with_globals(self._found, self._seed)
            self._unused = self._all_states()
        return {path: state for path, state in states.items() if state != self._unused[path]}

    def load(self, saved: Mapping[str, bytes]) -> None:
        if "torch" in saved:
            import torch
        with self:
            held.seed_with_globals(self._found, self._seed)
            shared = _shared(self._found)
            for path, pickled in saved.items():
                state = pickle.loads(pickled)
                if path == "numpy":
                    np.random.set_state(state)
                else:
                    is_tensor = isinstance(state, np.ndarray)
                    held.restore(shared[path], torch.from_numpy(state) if is_tensor else state)
