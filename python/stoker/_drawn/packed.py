"""Packs an iterable's documents on the thread that draws them, so that its items are rows."""

from __future__ import annotations

import base64
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stoker import _core
from stoker._code.public import BadData
from stoker._code.readers import NamedColumns
from stoker._code.values import Packed, PackedType, UnfitError
from stoker._drawn.passes import END, History, Pass
from stoker._errors import Error, PipelineError
from stoker._stored import unpack_sample

# A pass's own states are Base64, which has no colon.
_PREFIX = "packed:"

# The columns are learned from the first of so many documents that is neither empty nor bad. The
# packer takes at least as many before it asks for a second state.
_MOST_TRIED = 16


class RowPacker:
    """Turns rows into the values that `_core.ItemQueue` takes. They all have the same types."""

    def learn(self, item: Any) -> tuple[list[tuple[str, PackedType]], list[str]]:
        self._reader = NamedColumns(None, dict.fromkeys(item, 0))
        self._reader.learn(item)
        return self._reader.columns(), []

    def pack(self, item: Any) -> Sequence[Packed | None]:
        return self._reader.pack(item)


class Rows:
    """The rows of one run of documents."""

    def __init__(self, arguments: dict[str, Any], reader: NamedColumns, saved: bytes) -> None:
        """`saved` is from `save`, or empty. The documents must have been brought to its point.

        All the runs of a loader share the reader, which the first of them teaches.
        """
        self._arguments = arguments
        self._reader = reader
        self.saved = saved
        self._packer: _core.StreamPacker | None = None
        self._tried: list[object] = []
        self._states: list[str] = []  # From before those were drawn.

    def next(self, draw: Callable[[], object], state: Callable[[], str]) -> object:
        """A row, a `BadData` in the place of a bad document, or `END`."""
        if self._packer is None:
            self._states = [state()]
            if not hasattr(self._reader, "root") and not self._learn(draw):
                return END
            self._packer = _core.StreamPacker(self._arguments, self._reader.columns())
            if self.saved:
                self._packer.load(self.saved)
        row = self._packer.next(
            lambda: self._values(self._tried.pop(0) if self._tried else draw()),
            lambda: self._states.pop() if self._states else state(),
        )
        return END if row is None else BadData(row) if isinstance(row, str) else unpack_sample(row)

    def save(self) -> bytes:
        return b"" if self._packer is None else self._packer.save()

    def _learn(self, draw: Callable[[], object]) -> bool:
        """Returns False if there is no document."""
        fault = None
        while len(self._tried) < _MOST_TRIED:
            self._tried.append(document := draw())
            if document is END:
                break
            if isinstance(document, BadData | UnfitError):
                fault = fault or document
            elif self._reader.learn(document):
                return True
        if fault is not None and not hasattr(self._reader, "root"):
            raise fault
        return hasattr(self._reader, "root")

    def _values(self, document: object) -> list[Packed] | str | None:
        if document is END:
            return None
        try:
            if isinstance(document, BadData | UnfitError):
                raise document
            return self._reader.pack(document)
        except BadData as fault:
            return str(fault)


def packed_passes(
    arguments: Mapping[str, Any], names: Sequence[str] | None, uses: Mapping[str, int]
) -> Callable[..., Pass]:
    """What takes the place of `Pass`. `names` and `uses` are the documents'."""
    with_columns = dict(arguments) | {"columns": list(uses)}
    rows = functools.partial(Rows, with_columns, NamedColumns(names, uses))
    return functools.partial(PackedPass, rows)


class PackedPass(Pass):
    def __init__(
        self,
        make_rows: Callable[[bytes], Rows],
        iterable: Iterable[Any],
        select: Callable[[Iterator[Any]], object],
        history: History,
        epoch: int,
        *,
        has_steps: bool,
        restarts: bool,
    ) -> None:
        """`select` takes the next document from an iterator, or gives `END`."""
        super().__init__(
            iterable, self._next_row, history, epoch, has_steps=has_steps, restarts=restarts
        )
        self._make_rows = make_rows
        self._select_document = select
        self._rows = make_rows(b"")
        self._resumed_from = ""
        self._has_drawn = False

    def open(self, saved: str, is_at_start: bool, is_replay: bool) -> None:
        if saved.startswith(_PREFIX):
            self._resumed_from = saved
            try:
                packing = base64.b64decode(saved[len(_PREFIX) :], validate=True)
                documents = _core.StreamPacker.documents_in(packing)
            except (ValueError, Error):
                raise PipelineError(
                    "the state's snapshot of the packed stream is damaged"
                ) from None
            self._rows = self._make_rows(packing)
            is_at_start, saved = documents[0] == "^", documents[1:]
            self._has_drawn = not is_at_start
        super().open(saved, is_at_start, is_replay)
        # The first row of this pass is not the stream's first, which `Pass` compares.
        self._is_from_start &= not self._resumed_from

    def state(self) -> str:
        if self._calls == 0:
            return self._resumed_from or self._saved_at_start
        saved = self._rows.save()
        return _PREFIX + base64.b64encode(saved).decode() if saved else ""

    def _take_over(self, last: Pass) -> None:
        super()._take_over(last)
        if self._first and isinstance(last, PackedPass):
            self._rows, self._has_drawn = last._rows, True

    def _state_of_documents(self) -> str:
        """Its first character says whether it is from the start of the pass."""
        saved = super().state() if self._has_drawn else self._saved_at_start
        return saved and ("+" if self._has_drawn else "^") + saved

    def _next_row(self, iterator: Iterator[Any]) -> object:
        def draw() -> object:
            self._has_drawn = True
            return self._select_document(iterator)

        try:
            row = self._rows.next(draw, self._state_of_documents)
        except UnfitError as fault:
            return fault
        if row is END and self._calls == 1 and self._may_be_at_end:  # `Pass` will start again.
            self._rows, self._has_drawn = self._make_rows(self._rows.saved), False
        return row
