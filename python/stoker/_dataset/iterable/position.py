"""Where a lane is in its stream, with all that a new reader needs in order to get there."""

from __future__ import annotations

import pickle
from typing import Any, NamedTuple


class Snapshot(NamedTuple):
    """The stream's own `state_dict`, from before one of its batches."""

    batches: int
    digest: int

    saved: bytes
    """Pickled, so that it is a copy."""


class Position(NamedTuple):
    batches: int = 0
    """Those drawn in this loop. An exception counts as one."""

    digest: int = 0

    first: int = 0
    """The digest after the first batch, so that a replay can fail early."""

    rows: int = 0
    """The items in the latest batch."""

    snapshot: Snapshot | None = None
    """It is at least one batch old, so that what follows it can be checked."""

    start: bytes | None = None
    """What `Carrier.capture` gave at the start of the loop, or at its end once it has ended."""

    earlier: tuple[int, ...] = ()
    """If `start` is of an earlier loop, the batches that each loop since then has drawn."""

    has_ended: bool = False

    def updated(self, news: Position) -> Position:
        """A worker leaves out the large parts that it has sent before."""
        if news.has_ended:
            return news
        snapshot, start = news.snapshot or self.snapshot, news.start or self.start
        return Position(news.batches, news.digest, news.first, news.rows, snapshot, start)

    def for_next_loop(self, ahead: int) -> Position:
        """A persistent worker also draws the batches that were asked for but never taken."""
        earlier = () if self.has_ended else (*self.earlier, self.batches + ahead)
        return Position(start=self.start, earlier=earlier)

    def to_dict(self) -> dict[str, Any]:
        snapshot = self.snapshot
        return self._asdict() | {
            "snapshot": snapshot and snapshot._asdict() | {"saved": pickle.loads(snapshot.saved)},
            "start": self.start and pickle.loads(self.start),
            "earlier": list(self.earlier),
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Position:
        snapshot, start = state["snapshot"], state["start"]
        if snapshot is not None:
            saved = pickle.dumps(snapshot["saved"])
            snapshot = Snapshot(int(snapshot["batches"]), int(snapshot["digest"]), saved)
        return cls(
            int(state["batches"]),
            int(state["digest"]),
            int(state["first"]),
            int(state["rows"]),
            snapshot,
            None if start is None else pickle.dumps(start),
            tuple(map(int, state["earlier"])),
            bool(state["has_ended"]),
        )
