"""The thread that draws an iterable for one loader."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn, TypeAlias

from stoker import _core
from stoker._code.digest import digest_of
from stoker._code.launch import innermost_uses, uses_of
from stoker._code.public import BadData
from stoker._code.sieve import DROPPED, Sieve
from stoker._code.values import UnfitError, bytes_of
from stoker._drawn import hugging_face
from stoker._drawn.items import ColumnPacker, Packer, PicklePacker
from stoker._drawn.packed import RowPacker, packed_passes
from stoker._drawn.passes import END, Pass
from stoker._drawn.restarts import can_restart
from stoker._drawn.stream import Stream
from stoker._errors import Error, PipelineError

# A generator that is blocked for longer than this at `close` is left behind.
_PATIENCE_SECONDS = 1.0

OnColumns: TypeAlias = Callable[[Mapping[str, bool]], None] | None
"""Is told, for each column, whether it is text."""


class Raised(list[BaseException]):
    """What the iterable has raised. Its loader alone keeps this alive.

    An exception's traceback comes to hold the loader, which could never be collected if the thread
    held the exception.
    """


def _raise(raised: weakref.ref[Raised], number: int) -> NoReturn:
    errors = raised()
    raise Error("the loader is closed") if errors is None else errors[number]


def start(
    stream: Stream, spec: Mapping[str, Any], on_columns: OnColumns, stack: contextlib.ExitStack
) -> dict[str, Any]:
    """Returns options for the loader, which it must keep. Closing `stack` ends the thread."""
    raised = Raised()
    queue = _core.ItemQueue(stream.source.ranks == "same")
    drawer = _Drawer(stream, spec, on_columns, queue, weakref.ref(raised))
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=(drawer.run,), name="stoker-drawer", daemon=True
    )

    def stop() -> None:
        queue.close()
        if thread.is_alive() and thread is not threading.current_thread():
            thread.join(_PATIENCE_SECONDS)

    stack.callback(stop)
    thread.start()
    return {"items": queue, "raised": raised}


class _Drawer:
    def __init__(
        self,
        stream: Stream,
        spec: Mapping[str, Any],
        on_columns: OnColumns,
        queue: _core.ItemQueue,
        raised: weakref.ref[Raised],
    ) -> None:
        self._stream = stream
        self._on_columns = on_columns
        self._queue = queue
        self._raised = raised
        self._iterable = stream.source.iterable
        self._classes = list(stream.classes)
        self._has_functions = stream.is_mapped or bool(stream.steps)
        self._sieve = Sieve(stream.source.columns, stream.steps)
        uses = uses_of(spec)
        if (features := stream.features) is not None:
            self._classes = self._classes or hugging_face.classes_of(features, set(uses))
            if not stream.steps:
                self._iterable = hugging_face.with_stored_images(self._iterable, spec)
        names = None if self._has_functions else stream.source.columns
        self._packer: Packer = (
            PicklePacker() if stream.is_mapped else ColumnPacker(names, uses, spec)
        )
        self._begin: Callable[..., Pass] = Pass
        if stream.packing is not None:
            self._packer = RowPacker()
            self._begin = packed_passes(stream.packing, names, innermost_uses(spec))
        self._has_steps = "steps" in spec
        self._is_described = False
        torch = sys.modules.get("torch")
        self._gpu = torch.cuda.current_device() if torch and torch.cuda.is_initialized() else None

    def run(self) -> None:
        history = self._stream.history
        while (wanted := self._queue.next_pass()) is not None:
            epoch, first, marks_every, resumed, saved = wanted
            try:
                if self._gpu is not None:  # Each thread has a current GPU of its own.
                    sys.modules["torch"].cuda.set_device(self._gpu)
                begun = self._begin(
                    self._iterable,
                    self._select,
                    history,
                    epoch,
                    has_steps=self._has_steps,
                    restarts=self._stream.source.restarts,
                )
                with contextlib.closing(begun) as items:
                    self._draw(items, first, marks_every, resumed, saved)
            except BaseException as error:
                self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if (raised := self._raised()) is not None:
            raised.append(error)
            self._queue.fail(functools.partial(_raise, self._raised, len(raised) - 1))

    def _select(self, iterator: Iterator[Any]) -> object:
        """The next item that passes the filters. One that they find bad becomes that `BadData`."""
        if not self._has_functions:
            return next(iterator, END)
        while (item := next(iterator, END)) is not END:
            try:
                if (item := self._sieve(item)) is not DROPPED:
                    return item
            except (BadData, UnfitError) as fault:
                return fault
            if not self._queue.is_wanted():
                raise Error("the loader has left this epoch")
        return END

    def _draw(self, items: Pass, first: int, marks_every: int, resumed: int, saved: str) -> None:
        """Items before `first` are skipped. The pass is `resumed` at that item, or else -1."""
        queue, pack = self._queue, self._packer.pack
        number = resumed if saved else 0
        items.open(saved, is_at_start=number == 0, is_replay=resumed >= 0)
        is_wanted = True
        while is_wanted:
            is_marked = number % marks_every == 0 or number == resumed
            state = items.state() if is_marked else ""
            item = items.next()
            if item is END:
                queue.end(number, items.state_between())
                return
            if not self._is_described:
                self._describe(item)
            if is_marked:
                can_resume = state or can_restart(self._iterable)
                queue.mark(number, state, f"{digest_of(item):08x}" if can_resume else "")
            number += 1
            if number <= first:
                is_wanted = queue.is_wanted()
                continue
            try:
                if isinstance(item, BadData | UnfitError):
                    raise item
                packed = pack(item)
            except (BadData, UnfitError) as fault:
                is_wanted = queue.put_fault(isinstance(fault, BadData), bytes_of(str(fault)))
            else:
                is_wanted = queue.put(packed)

    def _describe(self, item: object) -> None:
        try:
            if isinstance(item, BadData | UnfitError):
                raise item
            columns, text = self._packer.learn(item)
        except (BadData, UnfitError) as fault:
            raise PipelineError(
                f"source: the columns cannot be learned from the stream's first item: {fault}"
            ) from None
        if self._on_columns is not None:
            self._on_columns({name: name in text for name, _ in columns})
        replays = can_restart(self._iterable)
        takes_epoch = replays and callable(getattr(self._iterable, "set_epoch", None))
        self._queue.describe(columns, text, self._classes, replays, takes_epoch)
        self._is_described = True
