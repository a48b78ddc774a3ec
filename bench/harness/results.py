"""Everything a benchmark has found so far, and the statistics over it."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from .dataset import Dataset
from .machine import Machine


@dataclass(frozen=True)
class Run:
    contender: str
    workers: int | None
    repeat: int
    value: float
    output: dict[str, Any]
    """All that the program printed."""


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


@dataclass
class Results:
    """results.json is this, field for field."""

    machine: Machine
    dataset: Dataset
    workers: list[int]
    seconds: float
    repeats: int
    complete: bool = False
    elapsed_seconds: float = 0.0
    runs: list[Run] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def runs_of(self, contender: str, workers: int | None) -> list[Run]:
        return [run for run in self.runs if (run.contender, run.workers) == (contender, workers)]

    def spread(self, contender: str, workers: int | None) -> Spread | None:
        values = [run.value for run in self.runs_of(contender, workers)]
        return Spread(statistics.median(values), min(values), max(values)) if values else None

    def ratio(self, contender: str, yardstick: str, workers: int) -> float | None:
        """Of the two medians at this worker count, or to a yardstick that has no workers."""
        ours = self.spread(contender, workers)
        theirs = self.spread(yardstick, workers) or self.spread(yardstick, None)
        return ours.median / theirs.median if ours and theirs else None
