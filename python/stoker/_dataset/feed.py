"""The seam to whatever loads a loop's batches, and the counts that all feeds keep."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Protocol

from stoker._dataset.fetch import Request
from stoker._errors import SampleError
from stoker._log import log
from stoker._records import Stats

# As for a pipeline with the default `max_error_rate`.
_FREE_ERRORS = 100
_MOST_ERROR_RATE = 0.01


@dataclass
class Failure:
    """Takes the place of a batch that could not be loaded."""

    error: BaseException


class Feed(Protocol):
    least_ahead: int
    """How many requests it needs beyond the one that is waited for, to reach its full speed."""

    def submit(self, request: Request) -> None: ...

    def wait(self) -> None:
        """Waits for the oldest request's batch. If this raises, as on Ctrl-C, call it again."""

    def take(self) -> Any:
        """Returns that batch, or a `Failure`. It is quick, and must not be interrupted."""

    def close(self) -> None:
        """Drops the requests that are left."""


@dataclass
class Counts:
    """The members of `Stats` that are known for Python code."""

    batches: int = 0
    samples: int = 0
    bad_samples: int = 0
    first_batch_seconds: float = 0
    seconds: float = 0
    wait_seconds: float = 0
    workers: int = 0
    worker_restarts: int = 0
    transform_seconds: float = 0
    worker_cpu_seconds: float = 0
    transfer: str = "host"
    copied_bytes: int = 0

    first_asked: float = 0
    """When the first batch was asked for, by `time.perf_counter`."""

    def stats(self) -> Stats:
        known: dict[str, Any] = vars(self) | {"parts": ()}
        return Stats(**{each.name: known.get(each.name, 0) for each in dataclasses.fields(Stats)})


class ErrorLimit:
    """Reports the bad samples of one loop, and fails it once they are too many."""

    def __init__(self, counts: Counts, on_error: str, samples: int) -> None:
        self._counts = counts
        self._outcome = "replaced" if on_error == "replace" else "masked"
        self._most = max(_FREE_ERRORS, int(_MOST_ERROR_RATE * samples))
        self._bad = 0

    def check(self, batch: Any, skipped: list[str]) -> Any:
        """Returns the batch, or a `Failure`."""
        for message in skipped:
            log(f"{message}; it was {self._outcome}", "warning")
        self._counts.bad_samples += len(skipped)
        self._bad += len(skipped)
        if not skipped or self._bad <= self._most:
            return batch
        problem = f"{self._bad} samples of this epoch are bad, and at most {self._most} may be"
        return Failure(SampleError(f"{problem}; the last was {skipped[-1]}"))
