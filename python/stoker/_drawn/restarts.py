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
    "the stream has started again with another item; if its __iter__ goes on from where it was, "
    "use Pipeline(iter(source)), or the items that were drawn ahead are skipped"
)


def can_restart(iterable: object) -> bool:
    """An iterator can if its `__iter__` does more than return it, as in `self.at = 0`."""
    if not isinstance(iterable, Iterator):
        return True
    code = getattr(type(iterable).__iter__, "__code__", None)
    return code is not None and bool(code.co_names)


class Restarts:
    """Make it before the iterable's first loop."""

    def __init__(self, iterable: object) -> None:
        self._iterable = iterable
        self._holdings = Holdings(iterable)
        self._has_told = False

    def rewind(self) -> None:
        if not keeps_state(self._iterable):
            self._holdings.rewind_files()

    def require_nothing_lost(self, is_same: bool) -> None:
        """`is_same` says whether the new pass has the first item of the one that was left."""
        if is_same:
            return
        is_own = isinstance(self._iterable, Iterator)
        if self._holdings.is_one_shot if is_own else self._holdings.may_be_used_up:
            raise PipelineError(LOST)

    def tell(self, is_same: bool, has_steps: bool) -> None:
        """Logs, once, what may or may not be meant."""
        takes_epoch = hasattr(self._iterable, "set_epoch")
        if self._has_told or not (has_steps if is_same else not takes_epoch):
            return
        self._has_told = True
        log(_REPEATS if is_same else _MAY_GO_ON, "warning" if is_same else "info")
