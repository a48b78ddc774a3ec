"""One small problem, as a dataset and as a pipeline, and a model whose weights show any change."""

import random

import torch

from tests.python.frameworks.jobs import manifest
from tests.python.package import st

# isort: split
from stoker.torch import DataLoader

TorchLoader = torch.utils.data.DataLoader


def rows(count):
    return [{"ids": n, "labels": n * n % 7} for n in range(count)]


def pipeline(count):
    return st.Pipeline(st.Manifest(manifest(count, rows(count)))).field("ids").field("labels")


def from_pipeline(count, size, shuffle=False):
    return DataLoader(pipeline(count).batch(size).shuffle(shuffle), workers=1)


def from_dataset(count, size, shuffle=False):
    return DataLoader(rows(count), size, shuffle=shuffle)


def from_torch(count, size, shuffle=False):
    return TorchLoader(rows(count), size, shuffle=shuffle)


class Rows(torch.utils.data.IterableDataset):
    """Each epoch has another order. With `divides`, each rank takes its own part."""

    def __init__(self, count, *, divides=False):
        self.rows, self.divides, self.epoch = rows(count), divides, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        mine = random.Random(self.epoch).sample(self.rows, len(self.rows))
        if self.divides:
            mine = mine[torch.distributed.get_rank() :: torch.distributed.get_world_size()]
        return iter(mine)


def sentences():
    """A pipeline whose epochs differ in their numbers of batches."""
    lines = [{"ids": n, "labels": n % 7, "words": [1] * (1 + n * n % 23)} for n in range(40)]
    source = st.Pipeline(st.Manifest(manifest("sentences", lines))).field("ids").field("labels")
    return source.field("words", st.Pad()).shuffle().batch_tokens(st.TokenBudget(48, window=10))


def pictures():
    """A pipeline of 11 samples in groups of 5, 5 and 1, none of which two ranks can divide."""
    lines = [row | {"image": [[0, 0]] * (1 + row["ids"] // 5)} for row in rows(11)]
    source = st.Pipeline(st.Manifest(manifest("pictures", lines))).field("ids").field("labels")
    return source.field("image", st.Cast("uint8"), st.PadImage()).batch_shapes()


class Line(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(2, dtype=torch.float64))
        self.seen = []

    def forward(self, ids, labels):
        if self.training:
            self.seen.append(ids.tolist())
        guess = self.weight[0] * ids / 10 + self.weight[1]
        return {"loss": (guess - labels).square().mean(), "ids": ids}
