"""Runs a pipeline's Python code, for python/worker/module.cpp."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker._code import held, values
from stoker._code.faults import ExplainedError, explain
from stoker._code.held import seed_with_globals as _seed
from stoker._code.lanes import LaneHost
from stoker._code.listing import Listing
from stoker._code.public import BadData, Function, MapStyle
from stoker._code.readers import NamedColumns
from stoker._code.sample_calls import MapCall, SampleCall
from stoker._code.structure import in_box_format
from stoker._code.values import Packed, PackedType, UnfitError

# The search for a first good sample gives up when its budget is spent. Bad data costs 1, and any
# other failure costs more, since it is more likely a bug.
_SEARCH_BUDGET = 128
_COST_OF_OTHER_FAULT = 16


@dataclass
class Call:
    """One use of a Python function as an op."""

    op: Function

    columns: list[str]
    """The columns that the function's field reads, if it is that field's first op."""

    gives_bytes: bool

    box_format: str | None = None
    """The format in which `as_boxes` reads the function's result, if it does."""


@dataclass
class Source:
    dataset: MapStyle
    listing: Listing
    reader: NamedColumns


@dataclass
class Job:
    sources: dict[int, Source] = field(default_factory=dict)
    lanes: LaneHost | None = None
    calls: dict[int, Call] = field(default_factory=dict)
    sample_calls: dict[int, SampleCall] = field(default_factory=dict)

    text_columns: dict[str, bool] = field(default_factory=dict)
    """For each column of a drawn stream, whether its items have it as a `str`."""


class Host:
    """Calls the datasets and the functions. python/worker/values.hpp describes the values."""

    def __init__(self, job: Job, beat: Callable[[], object] = bool) -> None:
        """`beat` tells the pool that this worker is alive, which restarts its timeout."""
        self._beat = beat
        self._job = job
        self._held = {number: held.find(call.op.function) for number, call in job.calls.items()}
        self._held_by_source = {
            number: held.find(source.dataset) for number, source in job.sources.items()
        }
        self._text_columns = job.text_columns

    def size(self, number: int) -> int:
        return len(self._job.sources[number].dataset)

    def columns(self, number: int) -> list[tuple[str, PackedType]]:
        source = self._job.sources[number]
        self._learn_columns(number)
        columns = source.reader.columns()
        self._text_columns = source.reader.text_columns()
        if unknown := source.listing.lengths.keys() - dict(columns).keys():
            raise UnfitError(f'lengths: there is no column "{min(unknown)}"')
        return columns + [(name, ("float64", ())) for name in source.listing.numbers]

    def listing(
        self, number: int
    ) -> tuple[list[str], Packed, Mapping[str, Packed], Mapping[str, Packed]]:
        listing = self._job.sources[number].listing
        return (
            listing.classes,
            ("int64", listing.targets),
            {name: ("int64", column) for name, column in listing.lengths.items()},
            {name: ("float64", column) for name, column in listing.numbers.items()},
        )

    def read(self, number: int, index: int, seed: int) -> list[Packed]:
        source = self._job.sources[number]
        _seed(self._held_by_source[number], seed)
        packed = source.reader.pack(source.dataset[index])
        for column in source.listing.numbers.values():
            packed.append(float(column[index]))
        return packed

    def result(self, number: int) -> PackedType:
        call = self._job.calls[number]
        if call.gives_bytes:
            return None
        op = call.op
        dtype = op.returns if isinstance(op.returns, str) else None
        if op.shape is None:
            return dtype, None
        return dtype, tuple(values.VARIES if each is None else each for each in op.shape)

    def apply(self, number: int, value: Any, seed: int) -> Packed:
        call = self._job.calls[number]
        argument = self._as_taken(call, value) if type(value) is bytes else values.unpack(*value)
        _seed(self._held[number], seed)
        return _pack_result(call, call.op.function(argument))

    def call(self, number: int, method: str, *arguments: object) -> object:
        """Calls a method of the function of a map or a filter."""
        function = self._job.sample_calls[number]
        result = getattr(function, method)(*arguments)
        if method == "recall" and isinstance(function, MapCall):
            self._text_columns = function.reader.text_columns()
        return result

    def on_lanes(self, method: str, *arguments: object) -> object:
        """Calls a method of the `LaneHost`."""
        lanes = self._job.lanes
        assert lanes is not None
        lanes.beat = self._beat
        result = getattr(lanes, method)(*arguments)
        if method in ("learn", "recall"):
            self._text_columns = lanes.reader.text_columns()
        return result

    def _as_taken(self, call: Call, value: bytes) -> str | bytes:
        returned_text = [self._text_columns.get(name, True) for name in call.columns]
        if (call.op.takes or (str if all(returned_text) else bytes)) is bytes:
            return value
        try:
            return value.decode()
        except UnicodeDecodeError as error:
            raise BadData(
                f"the value is not UTF-8 at byte {error.start} (for a function that takes bytes, "
                "write Function(function, takes=bytes))"
            ) from None

    def _learn_columns(self, number: int) -> None:
        """Finds the columns from the first good sample.

        Every worker tries the same samples with the same seeds, so all find the same columns.
        """
        source = self._job.sources[number]
        ambiguous: list[object] = []
        faults: list[str] = []
        budget = _SEARCH_BUDGET
        for index in _samples_to_try(self.size(number)):
            try:
                _seed(self._held_by_source[number], index)
                sample = source.dataset[index]
                if source.reader.learn(sample):
                    return
                ambiguous.append(sample)
                budget -= _COST_OF_OTHER_FAULT
            except Exception as error:
                if type(error).__name__ == "BdbQuit":
                    raise
                kind, message = explain(error)
                faults.append(f"sample {index}: {message}")
                budget -= 1 if kind == "BadData" else _COST_OF_OTHER_FAULT
            finally:
                self._beat()
            if budget <= 0:
                break
        if not ambiguous:
            problem = f"none of the {len(faults)} samples that were tried can be read; {faults[0]}"
            raise ExplainedError("", problem)
        source.reader.learn(ambiguous[0])


def _samples_to_try(size: int) -> Iterator[int]:
    """Yields the first few indices and then scattered ones, since bad samples may be adjacent."""
    golden = 0x9E3779B97F4A7C15
    spread = ((step * golden % 2**64) * size >> 64 for step in range(2 * _SEARCH_BUDGET))
    yield from dict.fromkeys([*range(min(size, 4)), *spread])


def _pack_result(call: Call, result: object) -> Packed:
    found = f"the function returned a {type(result).__name__}"
    if isinstance(result, values.BYTES):
        if call.gives_bytes:
            return values.bytes_of(result)
        word = "str" if isinstance(result, str) else "bytes"
        raise UnfitError(f"{found}; say so, with Function(function, returns={word})")
    if call.gives_bytes:
        raise UnfitError(f"{found}, where bytes or text are needed")
    if isinstance(result, Mapping):
        raise UnfitError(f"{found}; return one of its values, {list(result)!r:.200}")
    declared = call.op.returns if isinstance(call.op.returns, str) else None
    try:
        if call.box_format:
            floats = declared if declared in ("float16", "float64") else "float32"
            result = in_box_format(result, call.box_format, floats)
        dtype, array = values.array_of(result, declared)
    except UnfitError as error:
        raise UnfitError(f"the function's result {error}") from None
    return values.stored(dtype), array
