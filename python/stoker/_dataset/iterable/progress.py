"""Where a loader over an iterable dataset is among its epochs, and its states."""

from __future__ import annotations

import copy
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, SupportsIndex

from stoker._dataset.iterable.position import Position
from stoker._errors import Error, PipelineError

_VERSION = 1


@dataclass
class Epoch:
    """What one loop has handed out."""

    number: int
    base_seed: int

    dataset_epoch: int | None
    """What the dataset's `set_epoch` had been given when the loop began."""

    lanes: list[Position]

    ahead: int = 0
    """How many batches each persistent worker is ahead. It is 0 for any other lane."""

    step: int = 0

    turn: int = 0
    """The lane whose turn is next."""

    has_failed: bool = False

    def __post_init__(self) -> None:
        self.open_lanes = sum(not each.has_ended for each in self.lanes)
        self._before: tuple[int, Position, int] | None = None

    def set_lanes(self, count: int, ahead: int) -> None:
        """Call this once it is known where the dataset is read."""
        if self.step > 0 and len(self.lanes) != count:
            raise PipelineError(
                f"the state is of {len(self.lanes)} copies of the dataset, and there are {count} "
                "here, since it can be pickled in only one of the two runs"
            )
        if len(self.lanes) != count:
            self.lanes, self.open_lanes, self.turn = [Position()] * count, count, 0
        self.ahead = ahead

    def hand_out(self, lane: int, position: Position) -> None:
        self._before = lane, self.lanes[lane], self.turn
        self.lanes[lane], self.turn = position, (lane + 1) % len(self.lanes)
        self.step += 1

    def end_lane(self, lane: int, position: Position) -> None:
        self.open_lanes -= not self.lanes[lane].has_ended
        self.lanes[lane] = position

    def before_last_batch(self) -> Epoch:
        made = copy.copy(self)
        if self._before is not None:
            lane, position, made.turn = self._before
            made.lanes, made.step = list(self.lanes), self.step - 1
            made.lanes[lane] = position
        return made

    def following(self) -> Epoch | None:
        """The start of the next loop, if persistent workers take this one's seed on to it."""
        if not self.ahead or self.has_failed:
            return None
        lanes = [each.for_next_loop(self.ahead) for each in self.lanes]
        return Epoch(self.number + 1, self.base_seed, None, lanes, self.ahead)

    def to_dict(self) -> dict[str, Any]:
        lanes = [each.to_dict() for each in self.lanes]
        return {"base_seed": str(self.base_seed), "turn": self.turn, "lanes": lanes}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Epoch:
        loop = state["loop"]
        lanes = [Position.from_dict(each) for each in loop["lanes"]]
        numbers = int(state["epoch"]), int(loop["base_seed"])
        step, turn = int(state["step"]), int(loop["turn"])
        return cls(*numbers, state["dataset_epoch"], lanes, step=step, turn=turn)


class StreamProgress:
    def __init__(self) -> None:
        self.next_epoch = 0

        self.latest: Epoch | None = None
        """The latest loop's since a state was loaded."""

        self.loaded: dict[str, Any] | None = None
        """It is kept until its epoch is used up, so that a peek at a batch loses no position."""

        self._running: Epoch | None = None
        """The one whose number is `next_epoch` until it is used up."""

        self._is_inside = self._last_was_a_peek = False

    def for_copy(self) -> StreamProgress:
        """A copy of a loader is between two loops."""
        made = copy.copy(self)
        made.latest, made._running, made._is_inside = None, None, False
        return made

    def begin(self, epoch: Epoch) -> None:
        self.latest = self._running = epoch
        self._is_inside = True

    def took(self, epoch: Epoch, batches: int, is_end: bool) -> None:
        """A loop has taken its first or second batch, or found that there is no other."""
        self._is_inside &= not (is_end and epoch is self.latest)
        if epoch is not self._running:
            return
        if is_end or batches > 1 or self._last_was_a_peek:
            self.next_epoch, self.loaded = epoch.number + 1, None
        self._last_was_a_peek = batches == 1 and not is_end

    def set_epoch(self, epoch: SupportsIndex) -> None:
        number = operator.index(epoch)
        if number < 0:
            raise PipelineError(f"epoch: expected 0 or more, found {number}")
        if self.loaded is not None and self.loaded["step"] > 0:
            self._choose(number - int(self.loaded["epoch"]))
        self.next_epoch, self._running, self._last_was_a_peek = number, None, False
        self._is_inside &= self.latest is not None and self.latest.number == number

    def follow_dataset(self, epoch: int | None) -> None:
        """Notices a call of the dataset's `set_epoch` since a state was loaded."""
        saved = None if self.loaded is None else self.loaded["dataset_epoch"]
        # After a peek, the dataset may have counted an epoch itself.
        if saved is not None and epoch is not None and self.latest is None:
            self._choose(epoch - saved)
            self.next_epoch += epoch - saved

    def state_dict(self, *, is_over: bool, is_one_ahead: bool) -> dict[str, Any]:
        """The arguments are for a framework that ends epochs itself, or holds the next batch."""
        epoch, number = self.latest, self.next_epoch
        is_inside = self._is_inside and not is_over
        if epoch is not None and is_inside:
            epoch = epoch.before_last_batch() if is_one_ahead else epoch
            number = epoch.number
        elif epoch is not None:
            number = epoch.number + 1 if self._is_inside else number
            epoch = epoch.following()
        return {
            "stream_version": _VERSION,
            "epoch": number,
            "step": 0 if epoch is None else epoch.step,
            "is_inside": is_inside,
            "dataset_epoch": None if epoch is None else epoch.dataset_epoch,
            "loop": None if epoch is None else epoch.to_dict(),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.loaded, self.next_epoch = state, int(state["epoch"])
        self.latest = self._running = None
        self._is_inside = self._last_was_a_peek = False

    def _choose(self, later: int) -> None:
        """The next loop is to be so many epochs after that of the loaded state."""
        loaded = self.loaded
        assert loaded is not None
        if later < 0 and loaded["step"] > 0:
            raise Error(
                f"the loaded state is at step {loaded['step']} of epoch {loaded['epoch']}, "
                "so the epoch that was set is over; start the epochs at loader.next_epoch"
            )
        if later != 0:
            self.loaded = None


def require_own(state: object) -> dict[str, Any]:
    if not isinstance(state, Mapping):
        raise TypeError(f"expected a state_dict, found {state!r:.80}")
    if "stream_version" not in state:
        raise PipelineError("the state is not that of a loader over an iterable dataset")
    if state["stream_version"] != _VERSION:
        raise PipelineError(
            f"this Stoker reads an iterable dataset's states up to version {_VERSION}, and this "
            f"one has {state['stream_version']}"
        )
    return dict(state)
