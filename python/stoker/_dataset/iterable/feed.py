"""The seam to whatever reads a loop's lanes."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from stoker._dataset.iterable.position import Position


class Turn(NamedTuple):
    lane: int

    position: Position | None
    """The lane's, after this turn. None if the lane has failed for good."""

    batch: Any
    """It may be a `Failure`, and means nothing if the lane has ended."""


class Lanes(Protocol):
    """It gives each lane a turn, round after round."""

    def wait(self) -> None:
        """Waits for the next turn. If this raises, as on Ctrl-C, call it again."""

    def take(self) -> Turn:
        """It is quick, and must not be interrupted."""

    def close(self) -> None: ...
