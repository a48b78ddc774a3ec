"""An iterable dataset goes on with the same batches, from a state or after a worker's death."""

import io
import itertools
import os
import random
import signal
import time

import pytest

from tests.python.datasets import streams
from tests.python.datasets.support import assert_same, data, loader_of, seed_everything, st, torch
from tests.python.user_code.support import first_time, misbehave

EVENTS = int(os.environ.get("STOKER_CHAOS_EVENTS", "2"))


def stored(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def run_epochs(loader, last, states=None):
    """Returns the batches up to that epoch. `states` gets each with the batches before it."""
    batches = []
    for epoch in range(loader.next_epoch, last + 1):
        loader.set_epoch(epoch)
        for batch in itertools.chain(loader, [None]):
            batches += [] if batch is None else [batch]
            if states is not None:
                states.append((len(batches), stored(loader.state_dict())))
    return batches


def assert_resumes_at_every_step(make, epochs=2):
    seed_everything(1)
    states = []
    whole = run_epochs(make(), epochs - 1, states)
    for taken, state in states:
        seed_everything(1)
        loader = make()
        loader.load_state_dict(state)
        assert_same(loader.state_dict(), state)
        try:
            assert_same(run_epochs(loader, epochs - 1), whole[taken:])
        except Exception as error:
            raise AssertionError(f"after {taken} batches, in epoch {state['epoch']}") from error
    return whole


@pytest.mark.parametrize(
    "keywords", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
def test_a_stream_without_a_state_is_replayed_to_any_step(keywords):
    whole = assert_resumes_at_every_step(
        lambda: loader_of(streams.Noisy(13), 4, seed=3, **keywords)
    )
    assert len(whole) >= 8


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", [streams.Stateful, streams.StatefulIterator, streams.Forgetful])
def test_a_stream_with_a_state_goes_on_from_any_step_even_if_that_is_not_exact(kind, workers):
    assert_resumes_at_every_step(lambda: loader_of(kind(13), 3, num_workers=workers), epochs=1)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", [streams.Stateful, streams.StatefulIterator])
def test_a_streams_own_state_saves_reading_it_again(kind, workers):
    first, again = (loader_of(kind(9000), 10, num_workers=workers) for _ in range(2))
    loop = iter(first)
    for _ in range(800):
        next(loop)
    state = first.state_dict()
    rest = list(loop)
    again.load_state_dict(state)
    assert_same(list(again), rest)
    assert again.dataset.made.sum() < 3000


def test_what_stays_in_this_process_goes_on_from_any_step():
    for make in (
        lambda: loader_of(streams.Locked(lambda: range(7)), 2, num_workers=2),
        lambda: loader_of((n for n in range(7)), 2, num_workers=2),
        lambda: loader_of((n for n in range(7)), 2),
    ):
        assert len(assert_resumes_at_every_step(make, epochs=1)) == 4


def test_persistent_workers_go_on_from_loops_that_were_left_early():
    def make():
        seed_everything(0)
        return loader_of(streams.Noisy(30), 1, num_workers=2, persistent_workers=True)

    loader, again = make(), make()
    seed_everything(0)
    list(itertools.islice(loader, 3))
    loop = iter(loader)
    next(loop)  # The second worker's new start is not known yet.
    again.load_state_dict(stored(loader.state_dict()))
    next(iter(again))  # A peek uses up nothing.
    assert_same([*again, *again], [*loop, *loader])


def test_an_exception_takes_a_step_as_in_pytorch_and_is_passed_over_by_a_replay():
    def steps_of(loop):
        while True:
            try:
                yield next(loop).tolist()
            except ZeroDivisionError:
                yield "raised"
            except StopIteration:
                return

    for workers in (0, 1):
        dataset = streams.OwnIterator(9, lambda n: n + 0 // (n - 3))
        expected = list(steps_of(iter(data.DataLoader(dataset, 2))))
        loader = loader_of(dataset, 2, num_workers=workers)
        steps = steps_of(iter(loader))
        assert list(itertools.islice(steps, 3)) == expected[:3] == [[0, 1], "raised", [4, 5]]
        loader.load_state_dict(loader.state_dict())
        assert list(steps_of(iter(loader))) == expected[3:]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_state_is_refused_if_the_stream_does_not_repeat(workers):
    def load(items, size=2, **keywords):
        return loader_of(streams.Yields(lambda: items), size, num_workers=workers, **keywords)

    loader = load(range(9))
    list(itertools.islice(loader, 3))
    state = loader.state_dict()
    for items, problem in (
        (range(1, 10), "its first batch is not"),
        ([0, 1, 2, 3, 5, 4, 6], "its first 3 batches are not"),
        (range(4), "it ended after 2 batches, where it had given 3"),
    ):
        changed = load(items)
        changed.load_state_dict(state)
        with pytest.raises(st.Error, match=f"does not repeat.*{problem}.*exact_resume=False"):
            list(changed)
    loose = load(range(1, 10), exact_resume=False)
    loose.load_state_dict(state)
    assert [batch.tolist() for batch in loose] == [[7, 8], [9]]
    with pytest.raises(st.PipelineError, match="batch_size is 2 in the state and 3 here"):
        load(range(9), 3).load_state_dict(state)
    with pytest.raises(st.PipelineError, match="not that of a loader over an iterable"):
        loader.load_state_dict(loader_of(range(9)).state_dict())
    with pytest.raises(st.PipelineError, match="that of a loader over an iterable"):
        loader_of(range(9)).load_state_dict(state)
    begun = loader_of(iter(range(9)), 2, num_workers=workers)
    next(iter(begun))
    with pytest.raises(st.Error, match="can be read only once"):
        begun.load_state_dict(state)


def test_a_dead_worker_is_replaced_in_a_later_epoch_with_the_same_bytes(tmp_path):
    def run(marker):
        def collate(rows):
            if marker and rows[0][2] == 2 and len(rows) < 4 and first_time(marker):
                misbehave("SIGKILL")
            return rows

        seed_everything(2)
        keywords = {"num_workers": 2, "persistent_workers": True, "collate_fn": collate}
        loader = loader_of(streams.Noisy(16), 4, **keywords)
        return [*loader, *loader, *loader], loader.stats().worker_restarts

    assert run(tmp_path / "died") == (run(None)[0], 1)


def test_a_dead_worker_whose_stream_does_not_repeat_is_an_error(tmp_path):
    def items():
        yield from (os.urandom(8) for _ in range(4))
        if first_time(tmp_path / "died"):
            misbehave("exit")
        yield b"after"

    loop = iter(loader_of(streams.Yields(items), None, num_workers=1))
    assert len(set(itertools.islice(loop, 4))) == 4
    for _ in range(2):
        with pytest.raises(st.Error, match="does not repeat"):
            next(loop)


def test_kills_and_stops_at_random_moments_change_no_byte():
    def run(events):
        seed_everything(0)
        loader = loader_of(streams.Stateful(30 * EVENTS), 3, num_workers=2, timeout=1)
        choose, batches, loop = random.Random(1), [], iter(loader)
        for step, batch in enumerate(loop):
            batches.append(batch)
            if events and step % 10 == 1:
                time.sleep(choose.random() / 1000)
                worker = choose.choice(loop._feed._seats).worker
                os.kill(worker.pid, signal.SIGSTOP if step % 20 == 1 else signal.SIGKILL)
        return batches, loader.stats().worker_restarts

    (calm, _), (wild, restarts) = run(False), run(True)
    assert_same(wild, calm)
    assert restarts >= EVENTS // 2
