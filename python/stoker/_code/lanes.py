"""Runs the lanes of a `Generated` in a worker, for python/worker/stream.cpp."""

from __future__ import annotations

import copy
import inspect
import pickle
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import cloudpickle

from stoker._code import held
from stoker._code.digest import digest_of
from stoker._code.faults import ExplainedError, explain
from stoker._code.generated import Generated
from stoker._code.iterables import keeps_state
from stoker._code.lane_randomness import LaneRandomness
from stoker._code.public import IoFault
from stoker._code.readers import NamedColumns
from stoker._code.sieve import DROPPED
from stoker._code.structure import Branch, Leaf
from stoker._code.values import Packed, PackedType, UnfitError

Outcome: TypeAlias = "list[Packed] | tuple[str, str] | None"
"""An item's columns, or a fault's kind and message, or None at the lane's end."""

# In seconds. The worker's tasks wait while it draws.
_LONGEST_RUN = 0.004

# The search for the columns ends after so many items, or so many that leave a column in doubt.
_MOST_TRIED = 128
_MOST_AMBIGUOUS = 8

_END = object()


def _came_through_generator(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code.co_flags & inspect.CO_GENERATOR for frame, _ in frames)


class _Lane:
    """What the function returned for one lane and epoch. Use it inside `with lane.randomness`."""

    def __init__(self, iterable: Any, randomness: LaneRandomness) -> None:
        self.randomness = randomness
        self._iterable = iterable
        if not hasattr(self._iterable, "__iter__") and not hasattr(self._iterable, "__next__"):
            raise UnfitError(
                f"the function returned a {type(self._iterable).__name__}, which is not iterable; "
                "it must yield its items, or return an iterator"
            )
        self._iterator: Iterator[object] | None = None
        self._stopped_by = ""
        self.was_interrupted = False

    @property
    def iterator(self) -> Iterator[object]:
        """It is made late, since an iterable such as Hugging Face's must get its state first."""
        if self._iterator is None:
            is_iterable = hasattr(self._iterable, "__iter__")
            self._iterator = iter(self._iterable) if is_iterable else self._iterable
        return self._iterator

    @property
    def keeper(self) -> Any:
        """The object that has `state_dict` and `load_state_dict`, or None."""
        if keeps_state(self._iterable):
            return self._iterable
        return self.iterator if keeps_state(self.iterator) else None

    def next(self) -> object:
        try:
            item = next(self.iterator, _END)
        except Exception as error:
            self._stopped_by = explain(error)[1] if _came_through_generator(error) else ""
            raise
        if item is _END and self._stopped_by:
            raise UnfitError(
                f"the generator raised an exception ({self._stopped_by}), which ends it, so the "
                "rest of the lane would be lost; catch it in the generator"
            )
        self._stopped_by = ""
        return item


class LaneHost:
    """Holds a worker's lanes, each by a handle that the caller chooses."""

    def __init__(
        self,
        source: Generated,
        reader: NamedColumns,
        transform: Callable[[Any], object] | None = None,
    ) -> None:
        """`transform` makes each item into another, or into `DROPPED`."""
        self.reader = reader
        self.beat: Callable[[], object] = bool
        self._source = source
        self._transform = transform
        self._held: Mapping[str, Any] | None = None
        self._parts: dict[int, object] = {}  # What the function holds.
        self._lanes: dict[int, _Lane] = {}

    def count(self) -> int:
        return self._source.lanes

    def _open(self, lane: int, epoch: int, seed: int) -> _Lane:
        if self._held is None:
            self._held = held.find((self._source.function, self._transform))
            self._parts = {id(part): part for _, part in held.walk(self._source.function)}
        randomness = LaneRandomness(self._held, seed)
        with randomness:
            iterable = self._source.function(lane, epoch)
        # Other lanes, and this one when it is run again, must not find it used.
        if id(iterable) in self._parts and (hasattr(iterable, "__next__") or keeps_state(iterable)):
            iterable = copy.deepcopy(iterable)
        return _Lane(iterable, randomness)

    def _next(self, lane: _Lane) -> object:
        item = lane.next()
        if self._transform is None:
            return item
        while item is not _END and (item := self._transform(item)) is DROPPED:
            self.beat()
            item = lane.next()
        return item

    def learn(self) -> tuple[list[tuple[str, PackedType]], list[str], bytes]:
        """Finds the columns from the first good item. Returns them, the classes and a memo."""
        root: Leaf | Branch | None = None
        first_fault, tried, ambiguous = "", 0, 0
        first: int | None = None
        for number in range(self._source.lanes):
            lane = self._open(number, 0, number)
            while tried < _MOST_TRIED and ambiguous < _MOST_AMBIGUOUS:
                self.beat()
                try:
                    with lane.randomness:
                        item = self._next(lane)
                    if item is _END:
                        break
                    is_clear = self.reader.learn(item)
                    if is_clear and number == tried == 0:
                        first = digest_of(self.reader.pack(item))
                except Exception as error:
                    kind, message = explain(error)
                    if kind != "BadData":
                        raise
                    first_fault = first_fault or message
                else:
                    root = self.reader.root if is_clear or root is None else root
                    ambiguous += _MOST_AMBIGUOUS if is_clear else 1
                tried += 1
            else:
                break
        if root is None:
            problem = f"none of the first {tried} items can be read; {first_fault}"
            raise ExplainedError("", problem if tried else "no lane has an item in epoch 0")
        memo = pickle.dumps(root.with_plain_kinds())
        self.recall(memo)
        if first is not None:
            del lane  # It may hold what only one can have at a time.
            self._require_repeat(first)
        return self.reader.columns(), list(self._source.classes), memo

    def _require_repeat(self, first: int) -> None:
        """Otherwise the batches would depend on the workers, and a replay would lose items."""
        self.beat()
        lane = self._open(0, 0, 0)
        with lane.randomness:
            item = self._next(lane)
        if item is _END or digest_of(self.reader.pack(item)) != first:
            raise ExplainedError(
                "",
                "lane 0 began with another item when it was run again, and a lane's items must "
                "depend only on the lane and the epoch; make iterators and other stateful objects "
                "inside the function, and seed them, as in default_rng([lane, epoch]), or load a "
                "stream that cannot repeat with Pipeline(iterable)",
            )

    def recall(self, memo: bytes) -> None:
        self.reader.root = pickle.loads(memo)

    def begin(self, handle: int, lane: int, epoch: int, seed: int) -> None:
        self._lanes[handle] = self._open(lane, epoch, seed)

    def close(self, handle: int) -> None:
        self._lanes.pop(handle, None)

    def draw(self, handle: int, most: int) -> list[Outcome]:
        """At least one outcome. Only a bad item can be followed by more."""
        lane, pack = self._lanes[handle], self.reader.pack
        if lane.was_interrupted:
            raise IoFault("the lane was interrupted")  # The worker starts it again.
        lane.was_interrupted = True
        run: list[Outcome] = []
        deadline = time.monotonic() + _LONGEST_RUN
        with lane.randomness:
            while len(run) < most and (not run or time.monotonic() < deadline):
                try:
                    item = self._next(lane)
                    if item is _END:
                        run.append(None)
                        break
                    run.append([_copied(value) for value in pack(item)])
                except Exception as error:
                    if type(error).__name__ == "BdbQuit":
                        raise
                    run.append(fault := explain(error))
                    if fault[0] != "BadData":
                        break
        lane.was_interrupted = False
        return run

    def save(self, handle: int) -> bytes | None:
        lane = self._lanes[handle]
        if lane.keeper is None:
            return None
        return bytes(cloudpickle.dumps((lane.keeper.state_dict(), lane.randomness.save())))

    def load(self, handle: int, saved: bytes) -> None:
        lane = self._lanes[handle]
        state, randomness = pickle.loads(saved)
        with lane.randomness:
            if lane.keeper is None:
                raise UnfitError(
                    "the state has a snapshot of this lane, and its iterator has no "
                    'load_state_dict; remove "snapshots" from the state to replay the lane'
                )
            lane.keeper.load_state_dict(state)
        lane.randomness.load(randomness)


def _copied(value: Packed) -> Packed:
    """A simulator may yield the same array again and again, with other content."""
    return (value[0], value[1].copy()) if type(value) is tuple else value
