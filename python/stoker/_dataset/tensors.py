"""Gathers a TensorDataset's rows with one call for each tensor, instead of one for each row."""

from __future__ import annotations

import array
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import data


def is_dense(tensor: Any) -> bool:
    """Whether a tensor is in host memory, and is no more than its bytes, shape and dtype."""
    return bool(
        tensor.is_cpu
        and tensor.layout == torch.strided
        and not (tensor.requires_grad or tensor.is_quantized or tensor.is_nested)
        and type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


@dataclass
class TensorColumns:
    dataset: Any
    subsets: list[Any]

    @classmethod
    def of(cls, dataset: Any, collate: object) -> TensorColumns | None:
        """Returns None unless gathering gives just what `collate` would."""
        subsets = []
        while type(dataset) is data.Subset:
            subsets.append(dataset)
            dataset = dataset.dataset
        if type(dataset) is not data.TensorDataset or collate is not data.default_collate:
            return None
        plain = all(type(tensor) is torch.Tensor and is_dense(tensor) for tensor in dataset.tensors)
        return cls(dataset, subsets) if plain else None

    @property
    def row_bytes(self) -> int:
        return sum(tensor.nbytes // max(1, len(tensor)) for tensor in self.dataset.tensors)

    def gather(self, indices: Any) -> list[Any] | None:
        """Returns None if an index is anything but the number of a row."""
        try:
            for subset in self.subsets:
                indices = [subset.indices[index] for index in indices]
            rows = torch.frombuffer(array.array("q", indices), dtype=torch.int64)
            return [tensor.index_select(0, rows) for tensor in self.dataset.tensors]
        except (IndexError, OverflowError, RuntimeError, TypeError, ValueError):
            return None
