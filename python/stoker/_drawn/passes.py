"""One run of an iterable, from its start or from its own saved state."""

from __future__ import annotations

import base64
import contextlib
import copy
import pickle
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle

from stoker._code import held
from stoker._errors import PipelineError

END = object()
"""Stands for the item after the last."""


def is_hugging_face(iterable: object) -> bool:
    return any(
        (base.__module__, base.__name__) == ("datasets.iterable_dataset", "IterableDataset")
        for base in type(iterable).__mro__
    )


def _has_state(thing: object) -> bool:
    return all(callable(getattr(thing, name, None)) for name in ("state_dict", "load_state_dict"))


def _loses_items(iterable: object) -> bool:
    """The state of Hugging Face's datasets leaves out the items in a shuffle buffer."""
    names = (type(each).__name__ for _, each in held.walk(iterable))
    return "BufferShuffledExamplesIterable" in names


def _saved(**owners: Any) -> str:
    if not owners:
        return ""
    states = {name: owner.state_dict() for name, owner in owners.items()}
    return base64.b64encode(cloudpickle.dumps(states)).decode()


def _loaded(saved: str) -> dict[str, Any]:
    try:
        return dict(pickle.loads(base64.b64decode(saved, validate=True))) if saved else {}
    except Exception as error:
        raise PipelineError(f"the state's snapshot of the stream is damaged: {error!r}") from None


@dataclass
class History:
    """What the loaders of one pipeline have done to its iterable."""

    last: Pass | None = None


class Pass:
    """A loader draws one item as it is made, to learn the columns. If it never draws another, the
    next pass gets that item back, so a loader that a framework replaces loses nothing.
    """

    def __init__(
        self,
        iterable: Iterable[Any],
        select: Callable[[Iterator[Any]], object],
        history: History,
        epoch: int,
    ) -> None:
        """`select` takes the next item from an iterator, or gives `END`."""
        self._is_copy = is_hugging_face(iterable)
        # A state that is loaded into such a dataset would stay for every later loop.
        self._iterable: Any = copy.copy(iterable) if self._is_copy else iterable
        self._select = select
        self._history = history
        self._epoch = epoch
        self._has_state = _has_state(iterable) and not _loses_items(iterable)
        self._iterator: Iterator[Any] = iter(())
        self._start = self._saved_at_start = ""
        self._may_be_at_end = False
        self._calls = 0
        self._first: list[object] = []
        self._has_ended = False

    def open(self, saved: str, is_at_start: bool) -> None:
        """`saved` is from `state` or `state_between`, or empty."""
        iterable, last = self._iterable, self._history.last
        states = _loaded(saved)
        is_undone = last is not None and last._calls <= 1 and bool(last._start)
        if last is not None and is_undone:
            iterable.load_state_dict(_loaded(last._start)["iterable"])
        with contextlib.suppress(Exception):  # It may have none before its first loop.
            self._start = self.state_between()
        self._saved_at_start = saved or self._start
        self._may_be_at_end = bool(states) and is_at_start
        if callable(getattr(iterable, "set_epoch", None)):
            iterable.set_epoch(self._epoch)
        if "iterable" in states:
            self._load(iterable, states["iterable"])
        self._iterator = iter(iterable)
        if "iterator" in states:
            self._load(self._iterator, states["iterator"])
        if last is not None and last._iterator is self._iterator and not (states or is_undone):
            self._take_over(last)
        self._history.last = self

    @staticmethod
    def _load(owner: Any, state: object) -> None:
        if not _has_state(owner):
            raise PipelineError(
                "the state holds what a stream's state_dict gave, and this "
                f"{type(owner).__name__} has no load_state_dict"
            )
        owner.load_state_dict(state)

    def _take_over(self, last: Pass) -> None:
        if last._calls <= 1:
            self._first = last._first
        elif not last._has_ended:
            raise PipelineError(
                "the stream can be read only once, and an earlier loop has drawn items ahead that "
                "would be lost; to go on with them, use one loader, and give it the iterator "
                "itself rather than an object that holds it"
            )

    def next(self) -> object:
        """The next item, or `END`."""
        last = self._history.last
        if last is not self and last is not None and last._iterator is self._iterator:
            raise PipelineError("the stream can be read only once, and a later loader has it")
        self._calls += 1
        if self._calls > 1:
            self._first = []
            item = self._select(self._iterator)
        else:
            item = self._first_item()
        self._has_ended = item is END
        return item

    def _first_item(self) -> object:
        if self._first:
            return self._first[0]
        item = self._select(self._iterator)
        # To some iterables a state from an epoch's end means that end, and not the next epoch.
        if item is END and self._may_be_at_end:
            self._iterator = iter(self._iterable)
            item = self._select(self._iterator)
        self._first = [item]
        return item

    def state(self) -> str:
        """From which `open` goes on with the next item. Empty if the pass must be replayed."""
        if self._calls == 0:
            return self._saved_at_start
        owners = {"iterable": self._iterable} if self._has_state else {}
        if self._iterator is not self._iterable and _has_state(self._iterator):
            owners["iterator"] = self._iterator
        return _saved(**owners)

    def state_between(self) -> str:
        """Before the pass or after it: what the iterable carries from one epoch to the next."""
        return _saved(iterable=self._iterable) if self._has_state and not self._is_copy else ""

    def close(self) -> None:
        """Lets a generator that was made for this pass clean up, on the thread that ran it."""
        iterator = self._iterator
        if not isinstance(iterator, types.GeneratorType) or iterator is self._iterable:
            return
        if iterator.gi_code is getattr(type(self._iterable).__iter__, "__code__", None):
            self._iterator = iter(())
            iterator.close()
