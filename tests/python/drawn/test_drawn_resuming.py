"""Resuming a drawn stream, by replay or by its own state."""

import itertools
import random

import pytest

from tests.python.package import st


class Replayed:
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(range(1000 * self.epoch, 1000 * self.epoch + 70))


class Counter:
    """An endless iterator with a state."""

    def __init__(self):
        self.at = self.calls = 0

    def __iter__(self):
        return self

    def __next__(self):
        self.at, self.calls = self.at + 1, self.calls + 1
        return self.at

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.at = state["at"]


class Carrying(Counter):
    """Its epochs go on from one another, so only its state can resume it."""

    def __iter__(self):
        while True:
            yield Counter.__next__(self)
            if self.at % 70 == 0:
                return

    __next__ = None


class Resetting(Carrying):
    """Each loop starts from nothing, unless a state was just loaded."""

    start = 0

    def __iter__(self):
        self.at, self.start = self.start, 0
        while self.at < 70:
            yield Counter.__next__(self)

    def load_state_dict(self, state):
        self.at = self.start = state["at"]


def pipeline_of(source):
    pipeline = st.Pipeline(source).field("n").batch(16)
    return pipeline.steps(4) if type(source) is Counter else pipeline


def run(pipeline, state=None, epochs=2, **options):
    """Each batch's rows, and the state after it."""
    with st.Loader(pipeline, **{"device": "cpu", "workers": 0, **options}) as loader:
        if state is not None:
            loader.load_state(st.State.from_json(state.to_json()))
        return [
            (batch.to_host("n").tolist(), batch.state)
            for epoch in range(state.epoch if state else 0, epochs)
            for batch in loader.epoch(epoch)
        ]


def rows(steps):
    return [each for each, _ in steps]


@pytest.mark.parametrize("shuffle", [False, st.BufferShuffle(24)])
@pytest.mark.parametrize("kind", [Replayed, Counter, Carrying, Resetting])
def test_resuming_at_every_step(kind, shuffle):
    whole = run(pipeline_of(kind()).shuffle(shuffle), workers=2)
    first = list(itertools.chain(*rows(whole)))[:48]
    assert sorted(first) == list(range(min(first), min(first) + 48))
    assert (first == sorted(first)) == (not shuffle)
    for step, (_, state) in enumerate(whole):
        resumed = run(pipeline_of(kind()).shuffle(shuffle), state)
        assert rows(resumed) == rows(whole[step + 1 :]), step


def test_a_state_of_its_own_resumes_without_replay():
    *_, (_, state) = run(pipeline_of(Counter()).steps(300), epochs=1)
    counter = Counter()
    (first, _), *_ = run(pipeline_of(counter), state)
    assert first == list(range(4801, 4817))
    assert counter.calls < 200


def test_a_generator_cannot_be_resumed():
    (_, state), *_ = run(pipeline_of(n for n in range(40)), epochs=1)
    with pytest.raises(st.PipelineError, match=r"after item 16 .* only once.* cannot be replayed"):
        run(pipeline_of(n for n in range(40)), state)


def test_a_replay_that_gives_other_items_is_refused():
    class Unseeded:
        def __iter__(self):
            return (random.random() for _ in range(70))

    _, (_, state), *_ = run(pipeline_of(Unseeded()))
    with pytest.raises(st.PipelineError, match="is not the one that it gave"):
        run(pipeline_of(Unseeded()), state)


def test_shared_items_resume_on_another_number_of_ranks():
    pipeline = st.Pipeline(st.Drawn(Replayed(), ranks="same")).field("n").batch(8)
    (_, state), *_ = run(pipeline, shard=(1, 2), epochs=1)
    rest = [run(pipeline, state, shard=(rank, 3), epochs=1) for rank in range(3)]
    assert sorted(n for steps in rest for each in rows(steps) for n in each) == list(range(16, 70))


def test_a_resumed_loop_that_is_left_early_is_followed_by_the_items_after_it():
    """Lightning takes a loader's `len` batches, and never asks for one more."""
    loaders = pytest.importorskip("stoker.torch")
    (_, state), *_ = run(pipeline_of(Counter()))
    with loaders.DataLoader(pipeline_of(Counter()), workers=0, device="cpu") as loader:
        loader.load_state_dict(state)
        taken = [batch["n"] for count in (3, 4) for batch in itertools.islice(loader, count)]
    assert [n for each in taken for n in each.tolist()] == list(range(17, 129))
