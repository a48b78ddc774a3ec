"""A source of rows that are packed with another's documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsIndex

from stoker import _core
from stoker._described import Source
from stoker._drawn.stream import describe_packed, is_drawn
from stoker._errors import NoLengthError
from stoker._pipeline import _describe

__all__ = ["Packed"]


class Packed(Source):
    """Rows of one length, filled with a source's documents. See docs/reference/packing.md."""

    source: Any
    """A built-in source, a dataset or a stream, or a `Map` or `Filter` of one."""

    length: int
    columns: tuple[str, ...]
    method: str
    seed: int
    pad: Mapping[str, float]

    _name = "Packed"
    _arguments: dict[str, Any]

    def __init__(
        self,
        source: Any,
        length: SupportsIndex,
        columns: Sequence[str] | None = None,
        method: Literal["best_fit", "split"] = "best_fit",
        seed: SupportsIndex = 0,
        pad: Mapping[str, float] | None = None,
    ) -> None:
        names = (columns,) if isinstance(columns, str) else columns or ()
        given = {"length": length, "columns": names, "method": method, "seed": seed}
        arguments = _core.complete(self._name, given | {"pad": pad or {}})
        del arguments["source"]
        vars(self).update(arguments, source=source, _arguments=arguments)
        self._describe([])

    def _describe(self, code: list[object]) -> tuple[str, dict[str, Any]]:
        if is_drawn(self.source):
            source = describe_packed(self.source, self._arguments, code)
        else:
            source = _describe(self.source, Source, code, "Packed")
        return self._name, {"source": source, **self._arguments}

    def _described(self) -> tuple[str, dict[str, Any]]:
        code: list[object] = []
        described = self._describe(code)
        if code:
            raise NoLengthError(
                "these rows are made by Python code, so only a loader can count or read them; "
                "see loader.samples"
            )
        return described

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Packed):
            return NotImplemented
        return bool(self.source == other.source) and self._arguments == other._arguments

    __hash__ = Source.__hash__

    def __repr__(self) -> str:
        defaults = _core.complete(self._name, {})
        is_ours = type(self.source).__module__ == "stoker"
        shown = [repr(self.source) if is_ours else type(self.source).__name__]
        shown += [
            f"{key}={each!r}" for key, each in self._arguments.items() if each != defaults[key]
        ]
        return f"Packed({', '.join(shown)})"
