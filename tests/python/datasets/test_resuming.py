"""A dataset's loader goes on from a `state_dict`, whatever its sampler."""

import json
import random

import numpy as np
import pytest

from tests.python.datasets import samplers
from tests.python.datasets.samplers import first
from tests.python.datasets.support import (
    assert_same,
    data,
    draw_from_everything,
    loader_of,
    order_of,
    seed_everything,
    st,
    torch,
)
from tests.python.user_code.support import Made

SIZE = 14


def noisy():
    unseeded = np.random.default_rng()
    return Made(SIZE, lambda i: np.array([i, random.random(), unseeded.random()]))


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


def own():
    return torch.Generator().manual_seed(4)


REPEATABLE = {
    "plain": dict,
    "shuffle": lambda: {"shuffle": True},
    "single": lambda: {"shuffle": True, "batch_size": None},
    "generator": lambda: {"shuffle": True, "generator": own(), "drop_last": True},
    "seed": lambda: {"shuffle": True, "seed": 3},
    "shard": lambda: {"shuffle": True, "shard": (1, 2), "batch_size": 1},
    "replacement": lambda: {"sampler": data.RandomSampler(range(SIZE), True, 35, own())},
    "weighted": lambda: {"sampler": data.WeightedRandomSampler(range(SIZE), 11)},
    "distributed": lambda: {"sampler": data.DistributedSampler(range(SIZE), 3, 2)},
    "buckets": lambda: {"batch_sampler": samplers.Buckets(range(SIZE)), "batch_size": 1},
    "counting": lambda: {"sampler": samplers.Counting(SIZE)},
    "own generator": lambda: {"sampler": samplers.OwnGenerator(SIZE)},
    "endless": lambda: {"sampler": samplers.Endless(SIZE)},
}


def global_states():
    return random.getstate(), np.random.get_state(), torch.get_rng_state()


@pytest.mark.parametrize("kind", REPEATABLE)
@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 1}, {"num_workers": 1, "persistent_workers": True}]
)
def test_a_run_that_is_resumed_at_any_step_is_the_same(kind, workers):
    def make():
        return loader_of(noisy(), **{"batch_size": 3, **REPEATABLE[kind](), **workers})

    def run(loader, epochs):
        for epoch in range(loader.next_epoch, epochs):
            if kind == "distributed":
                loader.sampler.set_epoch(epoch)
            for batch in loader:
                yield epoch, batch

    seed_everything(1)
    loader, seen, states = make(), [], []
    for step in run(loader, 3):
        seen.append(step)
        states.append((saved(loader), global_states()))
        if len(seen) == 45 or (kind == "endless" and len(seen) == 9):
            break
    steps = [at for at, (epoch, _) in enumerate(seen[:-1]) if epoch < 2]
    for at in steps[:: 3 if workers else 1]:
        state, (python, numpy, pytorch) = states[at]
        seed_everything(2)
        loader = make()
        loader.load_state_dict(state)
        assert saved(loader) == state
        random.setstate(python), np.random.set_state(numpy), torch.set_rng_state(pytorch)
        rest = run(loader, 3)
        again = first(rest, 1)
        twice = saved(loader)
        again += first(rest, len(seen) - at - 2)
        for (epoch, ours), (same, theirs) in zip(again, seen[at + 1 :], strict=True):
            columns = 3 if epoch == seen[at][0] else 2  # Each run has its own unseeded generator.
            assert_same((epoch, ours[..., :columns]), (same, theirs[..., :columns]))
        if twice["step"] > 0 and kind not in ("endless", "buckets"):  # Those draw as they go.
            loader = make()
            loader.load_state_dict(twice)
            assert_same(next(iter(loader))[..., 0], seen[at + 2][1][..., 0])


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("kind", [samplers.Stateful, samplers.Unrepeatable, samplers.Buckets])
def test_no_sample_is_lost_or_repeated_if_the_draws_cannot_be_made_again(kind, workers):
    def make():
        if kind is samplers.Buckets:
            return loader_of(range(40), batch_sampler=kind(range(40)), num_workers=workers)
        return loader_of(range(40), 3, sampler=kind(40), num_workers=workers)

    for stride in (1, 5):
        seen, state = [], None
        while state is None or state["epoch"] == 0:
            loader = make()
            if state is not None:
                loader.load_state_dict(state)
            for _, batch in zip(range(stride), loader, strict=False):
                seen += batch.tolist()
                draw_from_everything()
            state = saved(loader)
        assert sorted(seen) == list(range(40))


@pytest.mark.parametrize("by_sampler", [True, False])
def test_another_world_size_and_batch_size_take_the_rest(by_sampler):
    def ranks(world, rows):
        for rank in range(world):
            sampler = data.DistributedSampler(range(60), world, rank, seed=5)
            keywords = (
                {"sampler": sampler} if by_sampler else {"shuffle": True, "shard": (rank, world)}
            )
            yield loader_of(range(60), rows, **keywords)

    seen = []
    for loader in ranks(2, 4):
        loader.set_epoch(6)
        seen += order_of(first(loader, 3))
    state, steps = saved(loader), set()
    for loader in ranks(3, 5):
        loader.load_state_dict(state)
        assert loader.next_epoch == 6
        batches = list(loader)
        seen += order_of(batches)
        steps.add(len(batches))
    assert (sorted(seen), steps) == (list(range(60)), {3})


def test_one_ranks_state_serves_a_rank_with_other_indices():
    def make(rank):
        sampler = samplers.OwnGenerator(20 - rank)
        sampler.rank, sampler.num_replicas = rank, 2
        return loader_of(range(20), 3, sampler=sampler)

    zero, one = make(0), make(1)
    first(zero, 2)
    one.load_state_dict(saved(zero))
    assert order_of(one) == order_of(make(1))[6:]
    other = make(0)
    other.sampler.num_replicas = 3
    with pytest.raises(st.PipelineError, match=r"the world size .* is 2 in the state and 3 here"):
        other.load_state_dict(saved(zero))


def test_the_epoch_that_is_set_decides_what_becomes_of_a_state():
    def make(state=None):
        loader = loader_of(range(8), 2, sampler=data.DistributedSampler(range(8), 1, 0))
        if state is not None:
            loader.load_state_dict(state)
        return loader

    def order_at(loader, epoch, of_sampler=True):
        (loader.sampler if of_sampler else loader).set_epoch(epoch)
        return order_of(loader)

    loader = make()
    loader.set_epoch(3)
    states = [saved(loader) for _ in loader]
    third, fourth = order_at(make(), 3), order_at(make(), 4)
    for of_sampler in (True, False):
        assert order_at(make(states[0]), 3, of_sampler) == third[2:]
        assert order_at(make(states[0]), 4, of_sampler) == fourth
        loader = make(states[-1])
        assert (order_at(loader, 3, of_sampler), order_at(loader, 4, of_sampler)) == ([], fourth)
        with pytest.raises(st.Error, match="step 1 of epoch 3"):
            order_at(make(states[0]), 2, of_sampler)
    loader = make(states[0])
    assert next(iter(loader)).tolist() == third[2:4]
    assert order_of(loader) == third[2:]
    with pytest.raises(st.PipelineError, match="number of samples is 8 in the state and 9 here"):
        loader_of(range(9), 2, sampler=data.DistributedSampler(range(9), 1, 0)).load_state_dict(
            states[0]
        )
