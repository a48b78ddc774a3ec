"""Iterable datasets of the kinds that people write."""

import itertools
import random
import threading

import numpy as np

from tests.python.datasets.support import data, torch


def own_part(items):
    info = data.get_worker_info()
    return items if info is None else itertools.islice(items, info.id, None, info.num_workers)


class Yields(data.IterableDataset):
    """Yields what `function()` does."""

    def __init__(self, function):
        self.function = function

    def __iter__(self):
        yield from self.function()


class Locked(Yields):
    """It cannot be pickled."""

    def __init__(self, function):
        super().__init__(function)
        self.lock = threading.Lock()


class Noisy(data.IterableDataset):
    """Its items depend on every kind of generator, and on what its earlier loops did."""

    def __init__(self, size, make=int):
        self.make, self.order, self.loops = make, list(range(size)), 0
        self.own = np.random.default_rng(3)

    def __iter__(self):
        self.loops += 1
        random.shuffle(self.order)
        info = data.get_worker_info()
        # The workers' parts differ in length, and the third has none.
        for n in self.order if info is None else self.order[: (9, 99, 0)[info.id]]:
            noise = random.random() + np.random.rand() + torch.rand(()).item() + self.own.random()
            yield self.make(n), noise, self.loops, -1 if info is None else info.seed


class Sized(Yields):
    def __init__(self, size, make=int):
        super().__init__(lambda: map(make, own_part(range(size))))
        self.size = size

    def __len__(self):
        return self.size


class OwnIterator(data.IterableDataset):
    """`__iter__` starts it again. It divides itself in `worker_init_fn`."""

    def __init__(self, size, make=int):
        self.numbers, self.make = range(size), make

    def __iter__(self):
        self.rest = iter(self.numbers)
        return self

    def __next__(self):
        return self.make(next(self.rest))

    @staticmethod
    def divide(worker):
        info = data.get_worker_info()
        info.dataset.numbers = info.dataset.numbers[worker :: info.num_workers]


class Stateful(data.IterableDataset):
    """`made` counts the items that all of its copies have made."""

    def __init__(self, size):
        self.size, self.at = size, 0
        self.made = torch.zeros(4, dtype=torch.int64).share_memory_()

    def __iter__(self):
        info = data.get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        made = self.made.numpy()
        while (n := self.at * workers + worker) < self.size:
            self.at += 1
            made[worker] += 1
            yield n, random.random()
        self.at = 0

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.at = state["at"]


class _Cursor:
    def __init__(self, inner):
        self.items, self.state_dict = iter(inner), inner.state_dict
        self.load_state_dict = inner.load_state_dict

    def __next__(self):
        return next(self.items)


class StatefulIterator(data.IterableDataset):
    def __init__(self, size):
        self.size, self.made = size, Stateful(0).made

    def __iter__(self):
        inner = Stateful(self.size)
        inner.made = self.made
        return _Cursor(inner)


class Forgetful(Stateful):
    """Its state leaves out the items that it has read but not yet given."""

    def __iter__(self):
        items = super().__iter__()
        while chunk := list(itertools.islice(items, 5)):
            yield from reversed(chunk)
