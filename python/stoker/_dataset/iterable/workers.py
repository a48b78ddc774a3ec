"""Reads each lane in a Python worker. One that replaces another goes on where that had got to."""

from __future__ import annotations

import pickle

import torch

from stoker._dataset.feed import Failure
from stoker._dataset.iterable.feed import Turn
from stoker._dataset.iterable.lane import Opening
from stoker._dataset.iterable.position import Position
from stoker._dataset.pool import Crew, Seat, Task, contents_of

_NEXT = pickle.dumps(None)


class WorkerLanes(Crew):
    """Each turn that is taken asks its lane for another, so the requests stay in rounds."""

    has_failed = False

    def begin_loop(
        self, device: torch.device, positions: list[Position], turn: int, ahead: int, checks: bool
    ) -> None:
        """`turn` is the lane that goes first. Each lane is `ahead` batches ahead of the loop."""
        self._deliver_to(device)
        self._positions = list(positions)
        self._openings = {lane: Opening(each, checks) for lane, each in enumerate(positions)}
        self._checks = checks
        lanes = [*range(turn, len(positions)), *range(turn)]
        with self._exchanging():
            for lane in lanes * ahead:
                if not positions[lane].has_ended:
                    self._ask(lane)

    def take(self) -> Turn:
        with self._exchanging():
            task = self._tasks.pop(next(iter(self._tasks)))
            lane, outcome = task.seat.number, task.outcome
            if not isinstance(outcome, tuple):
                self.has_failed = True
                return Turn(lane, None, outcome)
            contents = contents_of(*outcome[1:])
            batch = self._unpack(*outcome, contents)
            if contents.note is None:
                assert isinstance(batch, Failure)
                self.has_failed = True
                return Turn(lane, None, batch)
            position = self._positions[lane] = self._positions[lane].updated(contents.note)
            if not position.has_ended:
                self._ask(lane)
            return Turn(lane, position, batch)

    def close(self) -> None:
        # As in PyTorch, a persistent worker makes all the batches that it was asked for. So the
        # random numbers of its next loop do not depend on how quick it was.
        self._forget_requests() if self._is_persistent and not self.has_failed else self.end()

    def _ask(self, lane: int) -> None:
        opening = self._openings.pop(lane, None)
        self._send(self._seat(lane), _NEXT if opening is None else pickle.dumps(opening))

    def _restart(self, seat: Seat) -> None:
        lane = seat.number
        position = self._positions[lane]
        for task in self._tasks.values():
            if task.seat is seat and isinstance(task.outcome, tuple):
                note = contents_of(*task.outcome[1:]).note
                position = position if note is None else position.updated(note)
        opening = Opening(position, self._checks)
        if waiting := self._waiting(seat):
            waiting[0].body = pickle.dumps(opening)
        else:
            self._openings[lane] = opening
        super()._restart(seat)

    def _describe(self, task: Task, row: int) -> str:
        return f"after batch {self._positions[task.seat.number].batches} of its stream"
