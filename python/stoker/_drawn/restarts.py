"""Watches whether an object with `__iter__` goes back to its start after a pass was left early.

The items that were drawn ahead are dropped with their pass. That is right only if the next pass
gives them again.
"""

from __future__ import annotations

from collections.abc import Iterator

from stoker._code.iterables import Holdings, keeps_state
from stoker._errors import PipelineError
from stoker._log import log

LOST = (
    "the stream can be read only once, and an earlier loop has drawn items ahead that would be "
    "lost; to go on with them, use one loader, and give it the iterator itself, as in "
    "Pipeline(iter(source)), rather than an object that holds it"
)

_REPEATS = (
    "this epoch begins with the same item as the last, which did not reach the stream's end, so "
    "the later items are never loaded; to have each epoch go on from the last, use "
    "Pipeline(iter(source))"
)

_MAY_GO_ON = (
    "the last loop did not reach the stream's end, and this one begins with another item, so the "
    "items that were drawn ahead may be lost; if __iter__ goes on from where it was, use "
    "Pipeline(iter(source)); if it starts afresh in another order, use "
    "Pipeline(Drawn(source, restarts=True))"
)


def can_restart(iterable: object) -> bool:
    """An iterator can if its `__iter__` does more than return it, as in `self.at = 0`."""
    if not isinstance(iterable, Iterator):
        return True
    code = getattr(type(iterable).__iter__, "__code__", None)
    return code is not None and bool(code.co_names)


def _is_known_to_restart(iterable: object) -> bool:
    packages = {base.__module__.partition(".")[0] for base in type(iterable).__mro__}
    return hasattr(iterable, "set_epoch") or "webdataset" in packages


class Restarts:
    """Make it before the iterable's first loop."""

    def __init__(self, iterable: object, is_declared: bool) -> None:
        """`is_declared` is the user's word that each loop starts afresh."""
        self._iterable = iterable
        self._is_declared = is_declared
        self._holdings = Holdings(iterable)
        self._has_warned = False

    def rewind(self) -> None:
        if not keeps_state(self._iterable):
            self._holdings.rewind_files()

    def require_fresh_start(self) -> None:
        """For a pass whose first item is not that of the pass that was left."""
        if self._is_declared:
            return
        is_own = isinstance(self._iterable, Iterator)
        if self._holdings.is_one_shot if is_own else self._holdings.may_be_used_up:
            raise PipelineError(LOST)
        if not _is_known_to_restart(self._iterable):
            raise PipelineError(_MAY_GO_ON)

    def warn_of_repeats(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            log(_REPEATS, "warning")
