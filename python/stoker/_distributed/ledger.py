"""What one rank has done with its sharded loaders, and what two such records prove.

A ledger may be read at any time, however far apart the ranks are. So nothing here is concluded from
time, or only from what a rank has not done yet.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

# A ledger is sent whole, so it keeps only this many loaders.
_MOST_ENTRIES = 32

_ALONE = "; to give one rank all the data, make its loader with shard=(0, 1)"


@dataclass
class Count:
    """The loops over one sequence of batches, whichever loaders ran them. Peeks are not counted."""

    begun: int = 0
    finished: int = 0

    last: list[int] = field(default_factory=list)
    """The number, the epoch and the first step of the last loop, if no loop was left unfinished."""

    mixed: list[int] = field(default_factory=list)
    """For a mixture, the last loop's epoch, and the samples drawn after that loop's first step."""


@dataclass
class Ledger:
    generation: int = 0
    """Which of the process groups that have used this store it belongs to. 0 is for any."""

    has_left: bool = False
    """Whether the rank will run no more loops."""

    is_complete: bool = True
    """Whether `counts` still has every entry that was ever made."""

    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What decides a loader's order, by the place in the program where the loader was made."""

    counts: dict[str, Count] = field(default_factory=dict)
    """By the digest of those settings."""

    @classmethod
    def from_json(cls, text: str | bytes) -> Ledger:
        ledger = cls(**json.loads(text))
        plain: Mapping[str, Any] = ledger.counts
        ledger.counts = {name: Count(**count) for name, count in plain.items()}
        return ledger

    def to_json(self) -> str:
        return json.dumps(self, default=vars, separators=(",", ":"))

    def begin(
        self, place: str, settings: dict[str, Any], sequence: str | None, mixed: list[int]
    ) -> None:
        self.settings[place] = self.settings.pop(place, settings)
        if len(self.settings) > _MOST_ENTRIES:
            del self.settings[next(iter(self.settings))]
        if sequence is None:
            return
        self.counts[sequence] = self.counts.pop(sequence, Count())
        self.counts[sequence].begun += 1
        self.counts[sequence].mixed = mixed
        if len(self.counts) > _MOST_ENTRIES:
            del self.counts[next(iter(self.counts))]
            self.is_complete = False

    def finish(self, sequence: str, epoch: int, first_step: int) -> None:
        count = self.counts.get(sequence, Count())
        count.finished += 1
        count.last = [count.finished, epoch, first_step] if count.finished == count.begun else []

    def begun(self, sequence: str) -> int:
        return self.counts.get(sequence, Count()).begun

    def lacks(self, sequence: str, loops: int) -> bool:
        """Whether it is known to have begun fewer loops than this."""
        return self.is_complete and self.begun(sequence) < loops


@dataclass
class Claim:
    """A finished loop that another rank has not yet been seen to begin."""

    rank: int
    sequence: str
    loops: int
    loader: str

    begun: dict[str, int] | None
    """Each sequence's loops at that time. None if threads make their order meaningless."""

    def is_refuted(self, ours: Ledger, theirs: Ledger) -> bool:
        """Whether that rank has left, or has gone on to a further epoch that began here later.

        A first epoch proves nothing, since ranks may take their loaders in different orders.
        """
        if not theirs.lacks(self.sequence, self.loops):
            return False
        if theirs.has_left or self.begun is None:
            return theirs.has_left
        return any(
            name != self.sequence
            and count.finished > 0
            and max(1, self.begun.get(name, 0)) < count.begun <= ours.begun(name)
            for name, count in theirs.counts.items()
        )

    def describe(self, our_rank: int) -> str:
        return describe_lone_epoch(self.loader, our_rank, self.rank)


def describe_lone_epoch(loader: str, runner: int, absent: int) -> str:
    return (
        f"rank {runner} ran its share of an epoch of {loader}, but rank {absent} did not run its "
        f"own, so part of the data was never loaded{_ALONE}"
    )


def disagreements(
    ours: Ledger, theirs: Ledger, place: str, sequence: str | None, ranks: tuple[int, int]
) -> Iterator[str]:
    """How two ranks differ on one loader. `ranks` are ours and theirs."""
    here, there = ours.settings.get(place, {}), theirs.settings.get(place, {})
    for name, value in here.items():
        if there.get(name, value) != value:
            yield f"{name} is {value} on rank {ranks[0]} and {there[name]} on rank {ranks[1]}"
    if not (ours.is_complete and theirs.is_complete):
        return
    count, their_count = (each.counts.get(sequence or "", Count()) for each in (ours, theirs))
    mixed, their_mixed = count.mixed, their_count.mixed
    if count.begun == their_count.begun and mixed[:1] == their_mixed[:1] and mixed != their_mixed:
        yield (
            f"after this loop's first step the mixture had given {mixed[1]} samples on rank "
            f"{ranks[0]} and {their_mixed[1]} on rank {ranks[1]}, so they left an epoch at "
            "different steps or loaded different states"
        )
    last, their_last = count.last, their_count.last
    if last[:1] == their_last[:1] and last != their_last:
        yield (
            f"rank {ranks[0]} ran epoch {last[1]} from step {last[2]} where rank {ranks[1]} ran "
            f"epoch {their_last[1]} from step {their_last[2]}"
        )
