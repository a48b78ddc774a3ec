"""Loads a dataset for `stoker.torch.DataLoader`, and gives its batches the samples' structure."""

from __future__ import annotations

import contextlib
import hashlib
import pickle
from collections.abc import Callable, Iterator
from typing import Any

from torch.utils import data

from stoker._batch import Batch
from stoker._code import generators, values
from stoker._code.public import Dataset
from stoker._code.readers import ALL_AXES, NumberedColumns, Reader, WholeSamples
from stoker._code.structure import Branch, Leaf
from stoker._code.torch_arguments import Arguments
from stoker._errors import PipelineError
from stoker._pipeline import Pipeline

# Samples are read only in workers, so the loader is made with this many columns before their
# structure is known. If they have more values, it is made again.
_USUAL_COLUMNS = 8
_MOST_COLUMNS = 256


class DatasetBatches:
    is_empty = False
    """Whether `drop_last` leaves no batch. A pipeline refuses that, and PyTorch does not."""

    def __init__(self, dataset: Any, arguments: Arguments, options: dict[str, Any]) -> None:
        self._dataset = Dataset(dataset).dataset
        self._arguments = arguments
        self._order = arguments.resolve(len(dataset))
        self._workers = options.get("workers")
        self.sampler_shard = self._order.shard
        self._collate = arguments.collate_fn
        if arguments.batch_size is None:
            convert = arguments.collate_fn or data.default_convert
            self._collate = lambda samples: convert(samples[0])
        elif self._collate is data.default_collate:
            self._collate = None
        self._answer: Any = None

    @property
    def epoch_sampler(self) -> Any:
        """The sampler on which the loop may call `set_epoch`, if any."""
        sampler = self._arguments.sampler
        return sampler if isinstance(sampler, data.DistributedSampler) else None

    @property
    def drop_last(self) -> bool:
        return bool(self._arguments.drop_last)

    def open(
        self, start: Callable[[Pipeline], object], close: Callable[[], object], world: int
    ) -> None:
        """Calls `start` to make the loader, and `close` first if it has to be made again."""
        samples = len(self._dataset if self._order.subset is None else self._order.subset)
        self.is_empty = self.drop_last and samples < (self._arguments.batch_size or 1) * world
        if self._collate is not None:
            self._start(start, WholeSamples(), 1)
            return
        axes = ALL_AXES if self._arguments.batch_size == 1 else 0
        self._start(start, NumberedColumns(_USUAL_COLUMNS, axes), _USUAL_COLUMNS)
        if (needed := len(list(self._answer.leaves()))) > _USUAL_COLUMNS:
            close()
            if needed > _MOST_COLUMNS:
                raise PipelineError(
                    f"a sample has {needed} values, and at most {_MOST_COLUMNS} can be stacked; "
                    "return long tuples and lists as arrays, or give a collate_fn"
                )
            self._start(start, NumberedColumns(needed, axes), needed)

    def _start(self, start: Callable[[Pipeline], object], reader: Reader, columns: int) -> None:
        source = self._arguments.source(self._dataset, self._order, reader, self._workers)
        pipeline = self._arguments.pipeline(source, self._order, columns)
        start(
            pipeline.batch(self._arguments.batch_size or 1, "keep") if self.is_empty else pipeline
        )
        self._answer = pickle.load(source.answer)

    def convert(self, batch: Batch, field: Callable[[str], Any]) -> Any:
        """Collates a batch as PyTorch would. `field(name)` gives a tensor or a list of bytes."""
        if self._collate is None:
            columns = map(field, batch.fields)
            return _rebuild(self._answer, columns, list, is_padding=batch.valid == 0)
        # A rank that is left with no sample must still take its step.
        samples = [pickle.loads(row) for row in field("0") if row] or [pickle.loads(self._answer)]
        place = f"{self._arguments.seed} {batch.epoch} {batch.step} {batch.index[0]}"
        with generators.preserved():
            generators.seed_all(int(hashlib.sha256(place.encode()).hexdigest()[:16], 16))
            return self._collate(samples)


def _rebuild(node: Leaf | Branch, columns: Iterator[Any], rows: type, is_padding: bool) -> Any:
    """Nests the columns as `default_collate` would. `rows` is its type for a column of text."""
    if isinstance(node, Leaf):
        column = next(columns)
        if not node.is_tensor:
            return rows(map(values.text_of, column) if node.dtype == "str" else column)
        if is_padding and node.shape != node.first_shape:
            column = column.new_zeros(len(column), *node.first_shape)
        # A padding row holds 255, which must not pass for true.
        column = column == 1 if node.dtype == "bool" else column
        return _transposed(column) if node.is_list else column

    inner = list if node.is_mapping else tuple
    items = {key: _rebuild(each, columns, inner, is_padding) for key, each in node.children.items()}
    if node.is_mapping:
        with contextlib.suppress(TypeError):
            return node.kind(items)
        return items
    return node.kind(*items.values()) if hasattr(node.kind, "_fields") else list(items.values())


def _transposed(column: Any) -> Any:
    """Makes a list of tensors, one for each position in the samples' lists, as PyTorch does."""

    def lists_of(tensor: Any) -> Any:
        return tensor if tensor.ndim == 1 else [lists_of(part) for part in tensor]

    return lists_of(column.movedim(0, -1).contiguous())
