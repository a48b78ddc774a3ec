"""A state resumes with any other mixture, and each part goes on where it was."""

import dataclasses
import itertools
import os
import pickle
import random
from collections import Counter

import numpy as np
import pytest

from tests.pipeline.order.mixture.rig import SPAN, by_part, ids_of, load, numbered, passes_in, run
from tests.python.package import st

TRIALS = int(os.environ.get("STOKER_TEST_TRIALS", "3"))


def random_mixture(chance, sources):
    """Some of the sources in any order, with any weights, stages and length of an epoch."""
    names = chance.sample(sorted(sources), chance.randint(1, len(sources)))

    def weights():
        return {name: chance.choice([0, 0.1, 1, 2.5, 7]) for name in names} | {names[0]: 1}

    parts = [(name, sources[name], weight) for name, weight in weights().items()]
    stages = [
        (start, weights()) for start in sorted(chance.sample(range(400), chance.randint(0, 2)))
    ]
    return st.Mixture(parts, chance.choice([None, 30, 101]), stages)


def changing_run(chance, sources, make_pipeline, **keys):
    """The rows of a run that is stopped several times, and goes on with everything changed."""
    rows, state = [], None
    for _ in range(5):
        pipeline = make_pipeline(random_mixture(chance, sources)).shuffle()
        pipeline = pipeline.batch(chance.randint(1, 9), chance.choice(["keep", "pad", "rollover"]))
        world, steps = chance.randint(1, 3), chance.randint(1, 12)
        more, after = run(pipeline, steps, world, state, **keys)

        # A stop at any step, with nothing changed, changes nothing.
        stop = chance.randint(0, steps)
        before, between = run(pipeline, stop, world, state, **keys)
        rest, same = run(pipeline, steps - stop, world, between, **keys)
        assert (before + rest, same) == (more, after)
        rows, state = rows + more, after
    assert state.drawn == len(rows) == sum(part.taken for part in state.parts)
    return rows, state


@pytest.mark.parametrize("seed", range(TRIALS))
def test_each_sample_comes_once_in_a_pass_whatever_changes(tmp_path, seed):
    chance = random.Random(seed)
    sizes = [chance.randint(1, 40) for _ in range(4)]
    sources = {str(number): numbered(tmp_path, number, size) for number, size in enumerate(sizes)}
    ids, state = changing_run(chance, sources, lambda mixture: st.Pipeline(mixture).field("id"))
    found = by_part(ids)
    assert {int(part.name): part.taken for part in state.parts if part.taken} == {
        number: len(samples) for number, samples in found.items()
    }
    for number, samples in found.items():
        passes_in(samples, sizes[number])
        # The other parts do not matter to it at all.
        alone = ids_of([(str(number), sources[str(number)])], samples=len(samples))
        assert by_part(run(alone.batch(len(samples)), 1)[0])[number] == samples


@pytest.mark.parametrize("seed", range(max(TRIALS // 2, 1)))
def test_each_token_of_packed_parts_comes_once_in_a_pass(tmp_path, seed):
    chance = random.Random(seed)
    sources, tokens = {}, {}
    for number, method in enumerate(["best_fit", "split", "best_fit"]):
        ends = np.cumsum([chance.randint(1, 40) for _ in range(chance.randint(2, 12))])
        tokens[number] = list(range(number * SPAN + 1, number * SPAN + 1 + ends[-1]))
        file = tmp_path / f"{number}.jsonl"
        documents = np.split(np.array(tokens[number]), ends[:-1])
        file.write_text("".join(f'{{"ids": {each.tolist()}}}\n' for each in documents))
        sources[str(number)] = st.Packed(st.Manifest(file), 16, method=method)

    rows, state = changing_run(
        chance,
        sources,
        lambda mixture: st.Pipeline(mixture).field("ids").field("position_ids"),
        rows=lambda batch: batch.to_host("ids").tolist(),
    )
    whole_passes = 0
    for part in state.parts:
        own = [row for row in rows if row[0] // SPAN == int(part.name)]
        assert len(own) == part.taken
        for start in range(0, len(own) - part.samples + 1, part.samples):
            seen = [token for row in own[start : start + part.samples] for token in row if token]
            assert sorted(seen) == tokens[int(part.name)]
            whole_passes += 1
    assert whole_passes > 0


@pytest.fixture
def sources(tmp_path):
    return [numbered(tmp_path, number, 50) for number in range(3)]


@pytest.fixture
def saved(sources):
    return run(ids_of([("a", sources[0], 3), ("b", sources[1], 1)]).batch(8), 3)[1]


def test_new_weights_hold_from_the_first_batch(sources, saved):
    parts = [("c", sources[2], 2), ("b", sources[1], 2), ("a", sources[0], 1)]
    ids, state = run(ids_of(parts).batch(10), 1, world=2, state=saved)
    counts = Counter(each // SPAN for each in ids)
    assert [counts[number] for number in range(3)] == pytest.approx([4, 8, 8], abs=2)
    assert {part.name: part.taken for part in state.parts} == {
        "a": 18 + counts[0],
        "b": 6 + counts[1],
        "c": counts[2],
    }


@pytest.mark.parametrize("last", ["wrap", "even", "discard"])
def test_a_changed_run_can_end_its_epoch_in_any_way_and_go_back(sources, saved, last):
    pipeline = ids_of([("b", sources[1], 1), ("c", sources[2], 5)], samples=41).batch(4, last)
    whole, after = run(pipeline, 5, world=3, state=saved)
    first, between = run(pipeline, 1, world=3, state=saved)
    assert run(pipeline, 4, world=3, state=between) == (whole[len(first) :], after)
    with load(pipeline) as loader:
        loader.load_state(after)
        next(loader.epoch(after.epoch))
        assert next(loader.epoch(0)).to_host("id").tolist() == run(pipeline, 1)[0]


def test_a_part_whose_data_changed_is_refused(tmp_path, sources, saved):
    pipeline = ids_of([("b", sources[1], 1), ("c", sources[2], 1)])
    np.save(tmp_path / "1.npy", SPAN + np.arange(51))
    with pytest.raises(st.PipelineError, match='part "b" has 50 samples in the state and 51 here'):
        run(pipeline, 1, state=saved)
    np.save(tmp_path / "1.npy", np.where(np.arange(50) == 2, 7, SPAN + np.arange(50)))
    with pytest.raises(st.PipelineError, match='part "b" has other values'):
        run(pipeline, 1, state=saved)
    meant = [dataclasses.replace(part, content="") for part in saved.parts]
    assert run(pipeline, 1, state=dataclasses.replace(saved, parts=meant))[1].drawn == 25


def test_a_state_that_would_repeat_samples_is_refused(sources, saved):
    pipeline = ids_of([("a", sources[0]), ("b", sources[1])])
    plain = st.Pipeline(sources[0]).field("id").shuffle()
    for other, state, message in [
        (pipeline.seed(1), saved, "seed is 0 in the state and 1 here"),
        (pipeline.shuffle(False), saved, "shuffle is true"),
        (pipeline.subset(st.Split(0, 0.5)), saved, "subset is not set"),
        (ids_of([("z", sources[0])]), saved, '"z" has the data of the state\'s part "a"'),
        (plain, saved, "its source was a mixture"),
        (pipeline, run(plain, 1)[1], "its source was not a mixture"),
        (pipeline, dataclasses.replace(saved, drawn=-1), "drawn: expected 0"),
        (pipeline, dataclasses.replace(saved, drawn_epoch=2**62), "epoch: expected 0"),
        (pipeline, dataclasses.replace(saved, position=101), "position 101"),
        (pipeline, dataclasses.replace(saved, position=-(2**63)), "position"),
        (pipeline, dataclasses.replace(saved, parts=[saved.parts[0]] * 2), "two named"),
    ]:
        with pytest.raises(st.PipelineError, match=message):
            run(other, 1, state=state)


def test_the_state_of_a_batch_is_a_plain_value_that_outlives_its_loader(sources, saved):
    with load(ids_of([("a", sources[0], 3), ("b", sources[1], 1)]).batch(8)) as loader:
        state = [batch.state for batch in loader.epoch(0)][2]
    copy = pickle.loads(pickle.dumps(state))
    assert state == copy == saved == st.State.merge([state, saved])
    assert type(copy.parts) is tuple
    assert hash(state) == hash(saved)
    assert pickle.loads(pickle.dumps(state.parts)) == saved.parts
    assert st.State(**dataclasses.asdict(state)) == saved


@pytest.mark.parametrize("last", ["keep", "rollover"])
@pytest.mark.parametrize("is_changed", [False, True])
def test_the_epoch_after_one_that_was_left_early_goes_on(sources, saved, last, is_changed):
    parts = [("a", sources[0], 1), ("b", sources[1], 2)]
    stages = [(60, {"a": 1, "b": 0})]
    pipeline = ids_of(parts, samples=10**12, stages=stages).batch(7, last)
    start = saved if is_changed else None
    expected, end = run(pipeline, 12, state=start)

    def three_batches(loader, epoch):
        batches = itertools.islice(loader.epoch(epoch), 3)
        return [each for batch in batches for each in batch.to_host("id").tolist()]

    with load(pipeline) as loader:
        if start:
            loader.load_state(start)
        ids = three_batches(loader, 0) + three_batches(loader, 1)
        assert three_batches(loader, 1) == ids[21:]
        between = loader.state()
        ids += three_batches(loader, 2) + three_batches(loader, 3)
        assert (ids, loader.state().parts) == (expected, end.parts)
    assert run(pipeline, 6, state=between)[0] == expected[42:]


def test_other_tokenised_lengths_are_refused_among_many_parts(tmp_path):
    np.save(tmp_path / "documents.npy", np.arange(4))
    np.save(tmp_path / "rows.npy", np.ones((3, 8), np.int64))

    def pipeline(lengths, others):
        def tokenise(sample):
            return {"ids": [1] * lengths[int(sample["id"])]}

        documents = st.Map(st.Npy({"id": tmp_path / "documents.npy"}), tokenise)
        rows = st.Packed(st.Npy({"ids": tmp_path / "rows.npy"}), 8, "ids")
        parts = [("text", st.Packed(documents, 8, "ids")), *((str(n), rows) for n in range(others))]
        return st.Pipeline(st.Mixture(parts)).field("ids").batch(2)

    def step(pipeline, state=None):
        return run(pipeline, 1, state=state, rows=lambda batch: batch.index.tolist())[1]

    state = step(pipeline([5, 3, 6, 2], 33))
    assert step(pipeline([5, 3, 6, 2], 1), state).drawn == 4
    with pytest.raises(st.PipelineError, match='part "text" has other values'):
        step(pipeline([3, 5, 6, 2], 33), state)
