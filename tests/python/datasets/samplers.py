"""Samplers of the kinds that people write. Workers never import this."""

import itertools
import os
import random

import numpy as np

from tests.python.datasets.support import torch


class Buckets:
    """Batches of several sizes, shuffled bit by bit with a global generator."""

    def __init__(self, indices):
        self.indices = list(indices)

    def __len__(self):
        return 2 * len(range(0, len(self.indices) - 4, 5))

    def __iter__(self):
        for first in range(0, len(self.indices) - 4, 5):
            bucket = random.sample(self.indices[first : first + 5], 5)
            yield from (bucket[:2], bucket[2:])


class Endless:
    def __init__(self, size):
        self.size = size

    def __iter__(self):
        while True:
            yield int(torch.randint(self.size, ()))


class Counting:
    """It counts its own epochs, and draws as soon as it is started."""

    def __init__(self, size):
        self.size, self.started = size, 0

    def __len__(self):
        return self.size

    def __iter__(self):
        self.started += 1
        return iter(np.roll(np.random.permutation(self.size), self.started))


class OwnGenerator:
    def __init__(self, size):
        self.size, self.rng = size, np.random.default_rng(3)

    def __len__(self):
        return self.size

    def __iter__(self):
        for first in range(0, self.size, 4):
            yield from self.rng.permutation(range(first, min(first + 4, self.size))).tolist()


class Stateful:
    """It knows its position. Its order cannot be guessed from anything but its state."""

    def __init__(self, size):
        self.size, self.left = size, []

    def __len__(self):
        return self.size

    def __iter__(self):
        self.left = self.left or sorted(range(self.size), key=lambda _: os.urandom(4))
        while self.left:
            yield self.left.pop()

    def state_dict(self):
        return {"left": self.left}

    def load_state_dict(self, state):
        self.left = state["left"]


class Unrepeatable:
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __iter__(self):
        return iter(np.random.default_rng().permutation(self.size).tolist())


def first(batches, count):
    return list(itertools.islice(batches, count))
