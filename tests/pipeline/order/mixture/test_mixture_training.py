"""Loops over the PyTorch loader of a mixture, which begin their epochs by themselves."""

import itertools
import pickle

import pytest

from tests.pipeline.order.mixture.rig import ids_of, numbered, run

pytest.importorskip("torch")


@pytest.fixture
def changed(tmp_path):
    """A pipeline with epochs of 5 steps, and a state at step 2 of a run with other weights."""
    a, b = (numbered(tmp_path, number, 50) for number in range(2))
    saved = run(ids_of([("a", a, 7), ("b", b, 1)]).batch(4), 2)[1]
    return ids_of([("a", a, 1), ("b", b, 3)], samples=20).batch(4), saved


def loader_of(pipeline):
    from stoker.torch import DataLoader

    return DataLoader(pipeline, device="cpu", workers=0)


def loop(loader, steps=None):
    return [each for batch in itertools.islice(loader, steps) for each in batch["id"].tolist()]


def test_loops_that_end_early_go_on_from_each_other(changed):
    pipeline, saved = changed
    with loader_of(pipeline) as loader:
        loader.load_state_dict(saved)
        ids = loop(loader, 2) + loop(loader, 3) + loop(loader)
    assert ids == run(pipeline, 10, state=saved)[0]


def test_an_epochs_last_batch_is_no_peek_if_the_next_epoch_is_set(changed):
    pipeline, _ = changed
    with loader_of(pipeline) as loader:
        loader.load_state_dict(run(pipeline, 4)[1])
        ids = loop(loader, 1)
        loader.set_epoch(1)
        assert ids + loop(loader) == run(pipeline, 10)[0][16:]


def test_a_peek_does_not_move_a_new_mixture(changed):
    pipeline, _ = changed
    with loader_of(pipeline) as loader:
        loop(loader, 1)
        loader.set_epoch(1)
        assert loop(loader) == run(pipeline, 10)[0][20:]


@pytest.mark.parametrize(("is_resumed", "steps"), list(itertools.product([False, True], range(4))))
def test_a_jump_into_the_next_epoch_gives_the_end_of_a_loop_over_it(changed, is_resumed, steps):
    from stoker._frameworks.stretches import Rest

    pipeline, saved = changed
    with loader_of(pipeline) as looped, loader_of(pipeline) as jumped:
        for loader in (looped, jumped):
            if is_resumed:
                loader.load_state_dict(saved)
            loop(loader, steps)
            loader.set_epoch(1)
        assert loop(Rest(jumped._pipeline.arranged, 2)) == loop(looped)[8:]


@pytest.mark.parametrize("steps", [2, None])
def test_a_copy_and_a_reopened_loader_go_on_where_the_parts_were(changed, steps):
    from stoker._frameworks.pipeline_loader import Arrangement

    pipeline, saved = changed
    with loader_of(pipeline) as loader:
        loader.load_state_dict(saved)
        taken = len(loop(loader, steps))
        expected = run(pipeline, 8, state=saved)[0][taken : taken + 20]
        with pickle.loads(pickle.dumps(loader)) as copy:
            assert loop(copy) == expected
        first = loader.loader
        loader._pipeline._arrangement = Arrangement(batch_size=5)
        assert loop(loader) == expected
        assert loader.loader is not first
