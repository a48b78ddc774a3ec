"""Both loaders over random arguments, samplers and structures, on one rank and on each of two."""

import collections
import os
import random
import warnings

import numpy as np
import pytest

from tests.python.datasets import samplers, streams
from tests.python.datasets.support import (
    assert_same,
    data,
    draw_from_everything,
    loader_of,
    seed_everything,
    torch,
)
from tests.python.user_code.support import Made

CASES = int(os.environ.get("STOKER_TEST_CASES", "48"))

Point = collections.namedtuple("Point", "x name")


def maker_of(choose, depth=0):
    """Returns a function from an index to a sample of a random structure."""
    leaves = [
        lambda i: i,
        lambda i: i / 4,
        lambda i: i % 2 == 0,
        lambda i: f"é{i}",
        lambda i: bytes([i]),
        lambda i: np.float16(i),
        lambda i: np.arange(6, dtype=np.uint8).reshape(2, 3).T + i,
        lambda i: torch.full((2, 0), i),
        lambda i: torch.tensor([i, -i], dtype=torch.bfloat16),
        lambda i: torch.tensor(complex(i, 1)),
        lambda i: torch.arange(70_000.0) + i,
    ]
    if depth == 2 or choose.random() < 0.3:
        return choose.choice(leaves)
    a, b = maker_of(choose, depth + 1), maker_of(choose, depth + 1)
    return choose.choice(
        [
            lambda i: (a(i), b(i)),
            lambda i: [a(i), b(i), a(i)],
            lambda i: {"a": a(i), 7: b(i)},
            lambda i: collections.OrderedDict(z=a(i), a=b(i)),
            lambda i: Point(a(i), b(i)),
        ]
    )


def dataset_of(choose, size):
    make = maker_of(choose)

    class Together(Made):
        def __getitems__(self, indices):
            return [self.make(int(index) + len(indices)) for index in indices]

    tensors = data.TensorDataset(torch.arange(size * 6.0).reshape(6, size).T, torch.arange(size))
    plain = Made(size, lambda i: make(int(i)))
    halves = [data.Subset(plain, range(size // 2, size)), data.Subset(plain, range(size // 2))]
    return choose.choice(
        [
            plain,
            plain,
            Together(size, plain.make),
            tensors,
            data.Subset(tensors, choose.sample(range(-size, 0), size)),
            data.ConcatDataset(halves),
        ]
    )


def arguments_of(choose, size, rank, world):
    own = torch.Generator().manual_seed(5) if choose.random() < 0.3 else None
    everything, mine = range(size), range(rank, size, world)
    keywords = {"batch_size": choose.choice([1, 3, 4, None]), "generator": own}
    keywords["drop_last"] = keywords["batch_size"] is not None and choose.random() < 0.3
    distributed = data.DistributedSampler(
        everything, world, rank, choose.random() < 0.7, seed=2, drop_last=choose.random() < 0.3
    )
    keywords |= choose.choice(
        [
            {},
            {"shuffle": True},
            {"shuffle": True},
            {"sampler": distributed},
            {"sampler": distributed},
            {"sampler": list(mine)},
            {"sampler": torch.tensor(mine)},
            {"sampler": data.RandomSampler(everything, True, 70, own)},
            {"sampler": data.RandomSampler(everything, num_samples=2 * size + 1)},
            {"sampler": data.SubsetRandomSampler(mine, own)},
            {"sampler": data.WeightedRandomSampler(range(1, size + 1), 9)},
            {"sampler": samplers.Endless(size)},
            {"sampler": samplers.Counting(size)},
            {"sampler": samplers.OwnGenerator(size)},
            {"batch_sampler": samplers.Buckets(mine), "batch_size": 1, "drop_last": False},
            {"batch_sampler": [[1], [0, 2, 2]], "batch_size": 1, "drop_last": False},
        ]
    )
    if choose.random() < 0.3:
        keywords["collate_fn"] = lambda samples: {"all": samples, "none": None}
    if workers := choose.choice([0, 0, 1, 2]):
        keywords |= {
            "prefetch_factor": choose.choice([None, 1, 3]),
            "persistent_workers": choose.random() < 0.4,
        }
    return keywords | {"num_workers": workers}


def run(make, case, rank, world):
    """Returns all that a program can see in three epochs, of which it leaves some early."""
    choose = random.Random(case)
    size = choose.randrange(5, 24)
    dataset, keywords = dataset_of(choose, size), arguments_of(choose, size, rank, world)
    seed_everything(case)
    loader, seen = make(dataset, **keywords), []
    if not isinstance(loader.sampler, samplers.Endless):
        seen.append(len(loader))
    for epoch in range(3):
        if isinstance(loader.sampler, data.DistributedSampler):
            loader.sampler.set_epoch(epoch)
        for _, batch in zip(range(choose.choice([0, 2, 25, 25])), loader, strict=False):
            seen += [batch, draw_from_everything()]
            if hasattr(loader, "state_dict") and case % 2:
                loader.state_dict()
        seen.append(torch.rand((), generator=keywords["generator"]))
    return seen


@pytest.mark.parametrize("world", [1, 2])
def test_batches_and_later_draws_are_those_of_pytorch(world, monkeypatch):
    warnings.filterwarnings("ignore", message=".*(fork|worker processes)")
    for case in range(world * CASES, world * CASES + CASES // world**2):
        for rank in range(world):
            monkeypatch.setenv("RANK", str(rank))
            monkeypatch.setenv("WORLD_SIZE", str(world))
            theirs = run(data.DataLoader, case, rank, world)
            try:
                assert_same(run(loader_of, case, rank, world), theirs)
            except Exception as error:
                raise AssertionError(f"case {case}, on rank {rank}") from error


def run_stream(make, case):
    """As `run`, for an iterable dataset."""
    choose = random.Random(case)
    size, item, workers = choose.randrange(0, 24), maker_of(choose), choose.choice([0, 1, 2, 3])
    own = torch.Generator().manual_seed(5) if choose.random() < 0.3 else None
    keywords = {"batch_size": choose.choice([1, 3, 4, None]), "generator": own}
    keywords["drop_last"] = keywords["batch_size"] is not None and choose.random() < 0.3
    kind = choose.choice([streams.Noisy, streams.Noisy, streams.Sized, streams.OwnIterator])
    if kind is streams.OwnIterator:
        keywords["worker_init_fn"] = kind.divide
    elif choose.random() < 0.3:
        keywords["worker_init_fn"] = lambda worker: np.random.seed(random.getrandbits(32) + worker)
    if choose.random() < 0.3:
        keywords["collate_fn"] = lambda samples: {"all": samples, "drawn": random.random()}
    persistent = workers > 0 and choose.random() < 0.5
    if workers:
        keywords |= {"prefetch_factor": choose.choice([None, 1, 3])}
    seed_everything(case)
    keywords |= {"num_workers": workers, "persistent_workers": persistent}
    loader = make(kind(size, item), **keywords)
    seen = [len(loader)] if kind is streams.Sized else []
    # Once a worker has run out, how far PyTorch's others read ahead is a matter of timing.
    may_leave = not persistent or workers == 1
    for _ in range(3):
        steps = choose.choice([0, 2, 99, 99]) if may_leave else 99
        # Stoker goes on in a new loader at this step. Without workers, the loop's own draws would
        # come between those of the dataset, which then could not be read again.
        moves_at = choose.randrange(6) if workers and steps == 99 and case % 2 else None
        loop = iter(loader)
        for step in range(steps):
            if step == moves_at and make is loader_of:
                state, loop, loader = loader.state_dict(), None, None
                loader = make(kind(size, item), **keywords)
                loader.load_state_dict(state)
                loop = iter(loader)
            if (batch := next(loop, None)) is None:
                break
            seen += [batch, draw_from_everything()]
            if hasattr(loader, "state_dict") and case % 3:
                loader.state_dict()
        seen.append(torch.rand((), generator=own))
    return seen


def test_an_iterable_dataset_gives_the_batches_and_later_draws_of_pytorch():
    warnings.filterwarnings("ignore", message=".*(fork|worker processes)")
    for case in range(CASES // 2):
        theirs = run_stream(data.DataLoader, case)
        try:
            assert_same(run_stream(loader_of, case), theirs)
        except Exception as error:
            raise AssertionError(f"case {case}") from error


def test_what_stays_in_this_process_gives_the_batches_of_pytorch_without_workers():
    for case in range(CASES):
        choose = random.Random(case)
        size, item, rows = choose.randrange(24), maker_of(choose), choose.choice([1, 3, 4, None])
        keywords = {"batch_size": rows, "drop_last": rows is not None and choose.random() < 0.3}
        dataset = streams.Locked(lambda item=item, size=size: map(item, range(size)))
        ours = choose.choice([dataset, iter(dataset)])
        loader = loader_of(ours, num_workers=choose.randrange(3), **keywords)
        assert_same(list(loader), list(data.DataLoader(dataset, **keywords)))
