"""Keeps Ctrl-C out of the steps that must not be left half done."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import Self

# The wrappers in `signal` look each handler up in an enum, which takes longer than a small batch.
_signal: Any = importlib.import_module("_signal")


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Deferral:
    """In a `with` block, the handler of SIGINT runs only in `allow` and at the end.

    A second signal is not deferred, so that a sampler that hangs can still be stopped.
    """

    _handler: Any = None
    _is_deferring = _is_pending = False

    def __enter__(self) -> Self:
        if is_main_thread() and callable(handler := _signal.getsignal(_signal.SIGINT)):
            self._handler = handler
            _signal.signal(_signal.SIGINT, self)
            self._is_deferring = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_deferring = False
        if self._handler is not None and _signal.getsignal(_signal.SIGINT) is self:
            _signal.signal(_signal.SIGINT, self._handler)
        if self._is_pending:
            self(_signal.SIGINT, None)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._is_pending = self._is_deferring and not self._is_pending
        if not self._is_pending:
            self._handler(number, frame)

    def allow(self, work: Callable[[], object] | None = None) -> None:
        """Handles a signal that has come, and any that comes during `work`."""
        self._is_deferring = False
        try:
            if self._is_pending:
                self(_signal.SIGINT, None)
            if work is not None:
                work()
        finally:
            self._is_deferring = True
