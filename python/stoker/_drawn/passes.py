"""One run of an iterable, from its start or from its own saved state."""

from __future__ import annotations

import base64
import contextlib
import copy
import pickle
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle

from stoker._code.digest import digest_of
from stoker._code.iterables import is_hugging_face, keeps_state, state_loses_items
from stoker._drawn.restarts import LOST, Restarts, can_restart
from stoker._errors import PipelineError

END = object()
"""Stands for the item after the last."""

# A loader has drawn ahead from these, which no other pipeline's history would show.
_begun: weakref.WeakSet[Any] = weakref.WeakSet()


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
    restarts: Restarts | None = None

    first_digest: int | None = None
    """Of the very first item, for comparing the ranks."""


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
        *,
        has_steps: bool,
        restarts: bool,
    ) -> None:
        """`select` takes the next item from an iterator, or gives `END`. `restarts` is Drawn's."""
        self._is_copy = is_hugging_face(iterable)
        # A state that is loaded into such a dataset would stay for every later loop.
        self._iterable: Any = copy.copy(iterable) if self._is_copy else iterable
        self._select = select
        self._history = history
        self._epoch = epoch
        self._has_steps = has_steps
        self._can_restart = can_restart(iterable)
        if self._can_restart and history.restarts is None:
            history.restarts = Restarts(iterable, restarts)
        self._has_state = keeps_state(iterable) and not state_loses_items(iterable)
        self._iterator: Iterator[Any] = iter(())
        self._start = self._saved_at_start = ""
        self._may_be_at_end = False
        self._calls = 0
        self._first: list[object] = []
        self._has_ended = False
        self._is_from_start = True
        self._digest: int | None = None  # Of the stream's first item, if it can start again.
        self._left: Pass | None = None  # The pass before, until this one has its first item.

    def open(self, saved: str, is_at_start: bool, is_replay: bool) -> None:
        """`saved` is from `state` or `state_between`, or empty. The loader checks a replay."""
        iterable, last = self._iterable, self._history.last
        states = _loaded(saved)
        is_undone = last is not None and last._calls <= 1 and bool(last._start)
        if last is not None and is_undone:
            iterable.load_state_dict(_loaded(last._start)["iterable"])
        with contextlib.suppress(Exception):  # It may have none before its first loop.
            self._start = self.state_between()
        self._saved_at_start = saved or self._start
        self._may_be_at_end = bool(states) and is_at_start
        self._is_from_start = is_at_start
        if last is not None and not (states or last._has_ended) and self._history.restarts:
            self._history.restarts.rewind()
            self._left = None if is_replay else last
        if callable(getattr(iterable, "set_epoch", None)):
            iterable.set_epoch(self._epoch)
        if "iterable" in states:
            self._load(iterable, states["iterable"])
        self._iterator = iter(iterable)
        if "iterator" in states:
            self._load(self._iterator, states["iterator"])
        is_reset = self._can_restart and self._iterator is iterable
        if last is not None and last._iterator is self._iterator:
            if not (states or is_undone or is_reset):
                self._take_over(last)
        elif isinstance(iterable, types.GeneratorType) and iterable in _begun:
            raise PipelineError(LOST)
        self._history.last = self

    @staticmethod
    def _load(owner: Any, state: object) -> None:
        if not keeps_state(owner):
            raise PipelineError(
                "the state holds what a stream's state_dict gave, and this "
                f"{type(owner).__name__} has no load_state_dict"
            )
        owner.load_state_dict(state)

    def _take_over(self, last: Pass) -> None:
        if last._calls <= 1:
            self._first = last._first
        elif not last._has_ended:
            raise PipelineError(LOST)

    def next(self) -> object:
        """The next item, or `END`."""
        last = self._history.last
        if last is not self and last is not None and last._iterator is self._iterator:
            raise PipelineError("the stream can be read only once, and a later loader has it")
        self._calls += 1
        if self._calls > 1:
            self._first = []
            if self._calls == 2 and isinstance(self._iterable, types.GeneratorType):
                _begun.add(self._iterable)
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
        if self._history.first_digest is None:
            self._history.first_digest = digest_of(item)
        if self._can_restart and self._is_from_start:
            self._digest = -1 if item is END else digest_of(item)
            self._compare_starts()
        return item

    def _compare_starts(self) -> None:
        left, self._left, restarts = self._left, None, self._history.restarts
        if left is None or left._digest is None or restarts is None:
            return
        if left._digest != self._digest:
            restarts.require_fresh_start()
        elif self._has_steps and left._calls > 1 and left._epoch != self._epoch and self._digest:
            restarts.warn_of_repeats()

    def state(self) -> str:
        """From which `open` goes on with the next item. Empty if the pass must be replayed."""
        if self._calls == 0:
            return self._saved_at_start
        owners = {"iterable": self._iterable} if self._has_state else {}
        if self._iterator is not self._iterable and keeps_state(self._iterator):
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
