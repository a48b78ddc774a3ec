"""Parts whose samples say which they are, and runs of a mixture on several ranks."""

import contextlib
import itertools
from collections import defaultdict

import numpy as np

from tests.python.package import st

SPAN = 10_000


def numbered(folder, number, size):
    """A source whose sample i has the `id` number * SPAN + i."""
    file = folder / f"{number}.npy"
    np.save(file, number * SPAN + np.arange(size))
    return st.Npy({"id": file})


def ids_of(parts, **keys):
    return st.Pipeline(st.Mixture(parts, **keys)).field("id").shuffle()


def load(pipeline, rank=0, world=1):
    return st.Loader(pipeline, device="cpu", workers=0, shard=st.Shard(rank, world))


def batches_of(loader):
    """All the batches from the loader's state on, through every epoch."""
    for epoch in itertools.count(loader.state().epoch):
        yield from loader.epoch(epoch)


def run(pipeline, steps, world=1, state=None, rows=lambda batch: batch.to_host("id").tolist()):
    """The rows of all ranks in the order of their positions, and the state after the last step."""
    taken = []
    with contextlib.ExitStack() as stack:
        loaders = [stack.enter_context(load(pipeline, rank, world)) for rank in range(world)]
        for loader in loaders if state else ():
            loader.load_state(st.State.from_json(state.to_json()))
        ranks = [batches_of(loader) for loader in loaders]
        for _ in range(steps):
            for batches in ranks:
                batch = next(batches)
                taken += rows(batch)[: batch.valid]
        states = {loader.state() for loader in loaders}
    (state,) = states
    return taken, state


def by_part(ids):
    found = defaultdict(list)
    for each in ids:
        found[each // SPAN].append(each % SPAN)
    return found


def passes_in(samples, size):
    """Cuts a part's samples into passes, and checks that none has a sample twice."""
    passes = [samples[start : start + size] for start in range(0, len(samples), size)]
    for each in passes:
        assert len(set(each)) == len(each)
        assert set(each) <= set(range(size))
    return passes
