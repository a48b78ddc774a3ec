"""The proportions, passes and stages of a mixture."""

import dataclasses
import hashlib
from collections import Counter

import numpy as np
import pytest

from tests.pipeline.order.mixture.rig import SPAN, by_part, ids_of, load, numbered, passes_in, run
from tests.python.package import st

SIZES = [200, 37, 11]
WEIGHTS = [0.6, 0.3, 0.1]


@pytest.fixture
def parts(tmp_path):
    return [
        (name, numbered(tmp_path, number, SIZES[number]), WEIGHTS[number])
        for number, name in enumerate("abc")
    ]


def test_proportions_hold_in_every_stretch_and_passes_go_on_across_epochs(parts):
    ids, state = run(ids_of(parts, samples=100).batch(10), 100)
    assert (state.epoch, state.drawn) == (10, 1000)
    assert [part.taken for part in state.parts] == [600, 300, 100]
    for number, samples in by_part(ids).items():
        so_far = np.cumsum(np.array(ids) // SPAN == number)
        assert np.abs(so_far - WEIGHTS[number] * np.arange(1, 1001)).max() < 2
        passes = passes_in(samples, SIZES[number])
        assert len({tuple(each) for each in passes}) == len(passes) > 2


def test_the_order_never_changes(parts):
    ids, _ = run(ids_of(parts).seed(5).batch(31), 16)
    assert hashlib.sha256(repr(ids).encode()).hexdigest()[:16] == "98c774bc7d6b19f2"


def test_the_order_depends_on_the_seed_but_not_on_ranks_batches_or_the_list(parts):
    ids, _ = run(ids_of(parts).batch(60, "rollover"), 10)
    assert run(ids_of(parts[::-1], samples=77).batch(5, "rollover"), 40, world=3)[0] == ids
    assert run(ids_of(parts).seed(1).batch(60, "rollover"), 10)[0] != ids


def test_without_weights_an_epoch_has_every_sample_once(parts):
    pipeline = ids_of([part[:2] for part in parts]).batch(sum(SIZES))
    for shuffle in (True, False, st.BlockShuffle(4), st.BlockShuffle(4, window=3)):
        found = by_part(run(pipeline.shuffle(shuffle), 1)[0])
        assert [sorted(found[number]) for number in range(3)] == [[*range(n)] for n in SIZES]
        assert (found[0] == sorted(found[0])) == (shuffle is False)


@pytest.mark.parametrize(("world", "last"), [(4, "discard"), (3, "rollover")])
def test_with_a_window_each_rank_keeps_to_its_share_of_the_blocks(tmp_path, world, last):
    parts = [(name, numbered(tmp_path, n, 1024), WEIGHTS[n]) for n, name in enumerate("abc")]
    pipeline = ids_of(parts, samples=4000).shuffle(st.BlockShuffle(16, window=16))
    steps = np.reshape(run(pipeline.batch(30, last), 40, world)[0], (40, world, 30))
    alone = np.reshape(run(pipeline.batch(30 * world, last), 40)[0], (40, -1))
    assert np.array_equal(np.sort(steps.reshape(40, -1)), np.sort(alone))
    for rank in range(world):
        assert len(np.unique(steps[:, rank] // 16)) < 1.5 * 3 * 64 / world
    for number, weight in enumerate(WEIGHTS):
        assert np.abs((steps // SPAN == number).sum(axis=2) - 30 * weight).max() <= 3


def test_stages_change_the_weights_where_they_start(parts):
    stages = [(50, {"a": 0, "b": 1, "c": 1}), {"start": 130, "weights": {"a": 1, "b": 0, "c": 3}}]
    ids, _ = run(ids_of(parts, samples=70, stages=stages).batch(7), 30)
    counts = [
        Counter(each // SPAN for each in ids[a:b]) for a, b in [(0, 50), (50, 130), (130, 210)]
    ]
    assert counts == [{0: 30, 1: 15, 2: 5}, {1: 40, 2: 40}, {0: 20, 2: 60}]
    for number, samples in by_part(ids).items():
        passes_in(samples, SIZES[number])


def test_a_split_applies_to_each_part(parts):
    whole = ids_of([part[:2] for part in parts]).batch(300)
    train, val = (run(whole.subset(st.Split(*ends)), 1)[0] for ends in [(0, 0.8), (0.8, 1)])
    assert [len(by_part(val)[number]) for number in range(3)] == [40, 7, 2]
    assert sorted(train + val) == sorted(run(whole, 1)[0])


def test_a_seek_goes_anywhere_at_once(parts):
    with load(ids_of(parts, samples=10**9).batch(10)) as loader:
        batch = next(loader.epoch(10**6))
        taken = [part.taken for part in batch.state.parts]
        assert taken == pytest.approx([weight * (10**15 + 10) for weight in WEIGHTS], abs=3)
        loader.load_state(dataclasses.replace(batch.state, epoch=0, step=3, position=30))
        assert next(loader.epoch(0)).to_host("id").tolist() == run(loader.pipeline, 4)[0][30:]
        with pytest.raises(st.PipelineError, match="epoch: expected 0 to"):
            loader.epoch(2**31 - 1)


def test_part_index_key_and_statistics(parts):
    with load(ids_of(parts).field("part").batch(50)) as loader:
        for batch in loader.epoch(0):
            ids, part = batch.to_host("id"), batch.to_host("part")
            assert part.tolist() == (ids // SPAN).tolist()
            assert batch.index.tolist() == (np.array([0, 200, 237])[part] + ids % SPAN).tolist()
        assert loader.key(240).startswith("c/2.npy")
        first = loader.stats()
        assert [part.name for part in first.parts] == ["a", "b", "c"]
        assert [part.share for part in first.parts] == pytest.approx(WEIGHTS, abs=0.01)
        assert [part.passes for part in first.parts] == pytest.approx([0.74, 2.0, 2.25], rel=0.05)
        next(loader.epoch(1))
        later = loader.stats().since(first)
        assert [part.samples for part in later.parts] == pytest.approx([30, 15, 5], abs=2)
        assert sum(part.share for part in later.parts) == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: st.Mixture([]), "expected 1 to 50000 parts"),
        (lambda p: st.Mixture([p[0], p[0]]), 'two parts named "a"'),
        (lambda p: st.Mixture([p[0], p[1][:2]]), '"a" has a weight and "b" has none'),
        (lambda p: st.Mixture([(*p[0][:2], 0)]), "every weight is 0"),
        (lambda p: st.Mixture([(*p[0][:2], -1)]), r"parts\[0\].weight: expected a number from 0"),
        (lambda p: st.Mixture([(*p[0][:2], float("nan"))]), "finite"),
        (lambda p: st.Mixture(p, samples=0), "source.samples"),
        (lambda p: st.Mixture(p, stages=[(5, {"a": 1, "b": 1})]), 'there is none for "c"'),
        (lambda p: st.Mixture(p[:1], stages=[(5, {"a": 1, "x": 1})]), 'no part "x"'),
        (lambda p: st.Mixture(p[:1], stages=[(5, {"a": 1})] * 2), "stages are in order"),
        (lambda p: st.Mixture([("m", st.Mixture(p))]), "cannot be a part of another"),
        (lambda p: st.Packed(st.Mixture(p), 8), "pack each part"),
        (lambda p: st.Mixture([("s", iter([]))]), "a stream cannot be a part"),
        (lambda p: st.Mixture([("lost", st.Npy({"id": "lost.npy"}))]), 'the part "lost": .*lost'),
    ],
)
def test_a_wrong_mixture_is_refused(parts, change, message):
    with pytest.raises(st.PipelineError, match=message):
        load(st.Pipeline(change(parts)).field("id"))


def test_other_ways_to_choose_samples_are_refused(parts):
    pipeline = ids_of(parts)
    for key, wrong in {
        "weights": pipeline.weights("balanced"),
        "subset": pipeline.subset([1]),
        "batch_tokens": pipeline.batch_tokens(st.TokenBudget(100, ["id"])),
    }.items():
        with pytest.raises(st.PipelineError, match=f"^{key}: .*mixture"):
            load(wrong)


def test_a_long_epoch_does_not_lift_the_limit_on_bad_samples(parts):
    def half_bad(sample):
        if sample["id"] % 2:
            raise st.BadData("it is odd")
        return {"id": sample["id"]}

    mapped = st.Map(parts[0][1], half_bad)
    pipeline = ids_of([("a", mapped)], samples=10**12).batch(50)
    with pytest.raises(st.SampleError, match="max_error_rate"):
        run(pipeline.on_error("mask"), 6)
    assert run(pipeline.on_error("mask", 0.7), 6)[1].drawn == 300
