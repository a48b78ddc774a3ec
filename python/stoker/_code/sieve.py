"""Maps and filters that run on a stream's items as they are drawn.

A stream's steps are planned from how many items it has given, so its filters cannot run later.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from stoker._code.wrappers import BETWEEN_REPORTS, Step, with_names
from stoker._log import log

DROPPED = object()
"""Stands for an item that a filter has left out."""


@dataclass
class Sieve:
    names: Sequence[str] | None
    """For the values of an item that is not a dict."""

    steps: Sequence[Step]

    _dropped: int = 0
    _reported: float = 0

    def __call__(self, item: object) -> object:
        """What the maps make of the item, or `DROPPED`."""
        item = with_names(item, self.names)
        for step in self.steps:
            if not step.is_filter:
                item = step(item)
            elif not step(item):
                self._count_dropped()
                return DROPPED
        self._dropped = 0
        return item

    def _count_dropped(self) -> None:
        """A filter that lets nothing through would otherwise look like a hang."""
        now = time.monotonic()
        self._dropped += 1
        if self._dropped == 1:
            self._reported = now
        elif now - self._reported >= BETWEEN_REPORTS:
            self._reported = now
            log(f"filtering: none of the stream's last {self._dropped} items has passed")
