"""The `state_dict` and `load_state_dict` of a dataset, of its iterator, or of both."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any

from stoker._code import held
from stoker._code.iterables import is_hugging_face
from stoker._dataset.marks import is_stateful


def state_of(dataset: Any, iterator: Any) -> dict[str, Any]:
    """It is empty if neither has a state."""
    owners = {"dataset": None if iterator is dataset else dataset, "iterator": iterator}
    return {name: each.state_dict() for name, each in owners.items() if is_stateful(each)}


class Loading:
    """Puts a dataset at a state, in such a way that this can be undone."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._before: list[Any] = []
        # Hugging Face's datasets keep a loaded state, and would begin every later epoch from it.
        self._starts = [
            (each, each._starting_state_dict)
            for _, each in held.walk(dataset)
            if is_hugging_face(each)
        ]

    def open(self, state: dict[str, Any], restore_generators: Callable[[], None]) -> Any:
        """Returns the iterator. A state may hold generators too, so it is loaded after them."""
        dataset = self._dataset
        if is_stateful(dataset):
            with contextlib.suppress(Exception):  # It may have none before its first loop.
                self._before = [copy.deepcopy(dataset.state_dict())]
        if "iterator" not in state:
            restore_generators()
        if "dataset" in state:
            dataset.load_state_dict(state["dataset"])
        iterator: Any = iter(dataset)
        if "iterator" in state:
            restore_generators()
            iterator.load_state_dict(state["iterator"])
        return iterator

    def finish(self) -> None:
        """Call this once the iterator has given an item."""
        for each, start in self._starts:
            each._starting_state_dict = start

    def undo(self) -> None:
        for state in self._before:
            self._dataset.load_state_dict(state)
        self.finish()
