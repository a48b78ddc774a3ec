"""Runs the functions of maps and filters in a worker, for python/worker/functions.cpp."""

from __future__ import annotations

import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker._code import held
from stoker._code.chain import INDEX_COLUMN, Chain
from stoker._code.faults import ExplainedError, explain
from stoker._code.identity import identity_of
from stoker._code.listing import Listing
from stoker._code.readers import NamedColumns
from stoker._code.structure import Branch, Leaf
from stoker._code.values import Array, Packed, PackedType, UnfitError, bytes_of
from stoker._stored import unpack_sample

# Bad data is expected now and then. This many other faults, or ambiguous samples, end the search
# for a good one.
_MOST_DOUBTS = 8

# A worker checks a filter's verdict on its first samples, and then on one in so many.
_FIRST_CHECKED = 128
_THEN_CHECKED = 32

# The dates of files lag the clock by up to this many nanoseconds.
_FILE_CLOCK_LAG = 10_000_000


@dataclass
class Indices:
    """What the loader reads of a dataset in a nest. The lengths are there to be listed."""

    size: int
    lengths: Mapping[str, Array]

    @classmethod
    def with_reader(cls, size: int, listing: Listing) -> tuple[Indices, NamedColumns]:
        uses = {INDEX_COLUMN: 0} | dict.fromkeys(listing.lengths, 1)
        return cls(size, listing.lengths), NamedColumns(None, uses)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> dict[str, object]:
        sized = {name: np.zeros(each[index], np.uint8) for name, each in self.lengths.items()}
        return {INDEX_COLUMN: index, **sized}


class SampleCall:
    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._held: dict[str, Any] | None = None

    def _seed(self, seed: int) -> None:
        if self._held is None:
            self._held = held.find(self._chain)
        held.seed_with_globals(self._held, seed)

    def _run(self, sample: Mapping[str, Any], seed: int) -> object:
        self._seed(seed)
        return self._chain(unpack_sample(sample))


class FilterCall(SampleCall):
    """The epochs make each sample anew, so a verdict that depends on random numbers in its making
    would not hold for them. Some samples are made twice, to find that out.
    """

    def __init__(self, chain: Chain) -> None:
        super().__init__(chain)
        self._make = replace(chain, steps=chain.steps[:-1])
        self._may_vary = chain.dataset is not None or len(chain.steps) > 1
        self._judged = 0

    def passes(self, sample: Mapping[str, Any], seed: int) -> bool:
        if not self._may_vary:
            return bool(self._run(sample, seed))
        verdict = self._judge(sample, held.mix(seed, 0), seed)
        self._judged += 1
        is_checked = self._judged <= _FIRST_CHECKED or seed % _THEN_CHECKED == 0
        if is_checked and self._judge(sample, held.mix(seed, 1), seed) != verdict:
            raise UnfitError(
                "the Filter gave two answers for this sample, so what the epochs load would not be "
                "what passed; put a random Map or transform outside the Filter, or have it draw "
                "again until its sample is good"
            )
        return verdict

    def _judge(self, sample: Mapping[str, Any], making_seed: int, seed: int) -> bool:
        self._seed(making_seed)
        made = self._make(unpack_sample(sample))
        self._seed(seed)
        return bool(self._chain.steps[-1](made))


class MapCall(SampleCall):
    """One worker learns the columns from the first good sample, and all recall them."""

    def __init__(self, chain: Chain, reader: NamedColumns, numbers: Mapping[str, Array]) -> None:
        """`numbers` are the further columns of the dataset, if the source is one."""
        super().__init__(chain)
        self.reader = reader
        self._numbers = numbers
        self.begin_learning()

    def begin_learning(self) -> None:
        self._began = time.time_ns() - _FILE_CLOCK_LAG
        self._first_fault = ""
        self._tried = self._doubts = 0
        self._root: Leaf | Branch | None = None

    def learn(self, location: str, sample: Mapping[str, Any]) -> bool:
        """Returns whether it has seen enough samples."""
        self._tried += 1
        try:
            is_clear = self.reader.learn(self._run(sample, self._tried))
        except Exception as error:
            if type(error).__name__ == "BdbQuit":
                raise
            kind, message = explain(error)
            self._first_fault = self._first_fault or f"{location}: {message}"
            self._doubts += kind != "BadData"
        else:
            if is_clear or self._root is None:
                self._root = self.reader.root
            self._doubts += _MOST_DOUBTS if is_clear else 1
        return self._doubts >= _MOST_DOUBTS

    def learned(self) -> tuple[list[tuple[bytes, PackedType]], bytes]:
        """The columns, and the memo for `recall`."""
        if self._root is None:
            problem = f"the function failed on all {self._tried} samples that were tried; "
            raise ExplainedError(
                "", (problem + self._first_fault).encode(errors="backslashreplace").decode()
            )
        memo = pickle.dumps(self._root.with_plain_kinds())
        names = self.recall(memo)
        types = [kind for _, kind in self.reader.columns()]
        types += [("float64", ())] * len(self._numbers)
        return list(zip(names, types, strict=True)), memo

    def recall(self, memo: bytes) -> list[bytes]:
        """Returns the names of the columns."""
        self.reader.root = pickle.loads(memo)
        names = [name for name, _ in self.reader.columns()]
        self._numbers = {name: each for name, each in self._numbers.items() if name not in names}
        return [bytes_of(name) for name in (*names, *self._numbers)]

    def identity(self) -> bytes:
        """As `UserMap::identity`."""
        return identity_of(self._chain, self._began).encode()

    def apply(self, sample: Mapping[str, Any], seed: int) -> list[Packed]:
        packed = self.reader.pack(self._run(sample, seed))
        if self._numbers:
            index = unpack_sample(sample)[INDEX_COLUMN]
            packed += [float(column[index]) for column in self._numbers.values()]
        return packed
