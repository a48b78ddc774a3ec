"""Subsets, weights and blocks."""

import itertools
from collections import Counter

import pytest

from tests.cli.outputs import indices


def table(count):
    """Three classes of 80%, 15% and 5%, sorted."""
    return [
        {"x": i, "label": (i >= 0.8 * count) + (i >= 0.95 * count), "w": i % 4}
        for i in range(count)
    ]


def spoiled(rows, bad):
    return [row | {"x": None} if i in bad else row for i, row in enumerate(rows)]


def test_listed_indices_come_in_their_order(pipeline, digests):
    listed = [7, 2, 2, 19, 0]
    assert indices(digests(pipeline(table(20), subset={"indices": listed}))) == listed
    shuffled = pipeline(table(20), subset={"indices": listed}, shuffle=True)
    assert sorted(indices(digests(shuffled))) == sorted(listed)


def test_a_split_is_a_partition_whatever_the_pipelines_seed(pipeline, digests):
    rows = table(1000)
    train = indices(digests(pipeline(rows, subset={"to": 0.9}, shuffle=True, seed=1)))
    held = indices(digests(pipeline(rows, subset={"from": 0.9}, seed=2)))
    assert sorted(train + held) == list(range(1000))
    assert len(held) == 100
    assert held == sorted(held)
    classes = Counter(rows[i]["label"] for i in held)
    assert [classes[label] for label in range(3)] == pytest.approx([80, 15, 5], abs=3)
    other = indices(digests(pipeline(rows, subset={"from": 0.9, "seed": 1})))
    assert len(set(other) & set(held)) < 25


def test_a_second_subset_narrows_the_first(pipeline, digests, stoker, refusal, state):
    def members(*subsets):
        return indices(digests(pipeline(table(100), subset=list(subsets))))

    train = members({"to": 0.8})
    first, rest = (members({"to": 0.8}, part) for part in ({"to": 0.9}, {"from": 0.9}))
    assert (len(first), sorted(first + rest)) == (72, train)
    picks = [70, 3, 3, 41]
    assert members({"to": 0.8}, {"to": 0.9}, {"indices": picks}) == [first[i] for i in picks]
    assert set(members({"indices": [90, 5, 60, 7]}, {"to": 0.5})) < {90, 5, 60, 7}

    file = pipeline(table(100), subset=[{"to": 0.8}, {"indices": picks}])
    assert stoker("check", file).stdout.startswith("3 samples checked")
    digests(file, "--save-state", state)
    digests(file, "--resume", state)
    other = pipeline(table(100), subset=[{"from": 0.2}, {"indices": picks}])
    assert "subset is" in refusal(other, "--resume", state)
    beyond = pipeline(table(100), subset=[{"to": 0.8}, {"indices": [80]}])
    assert "subset[1].indices[0]: there is no sample 80 among 80" in refusal(beyond)


@pytest.mark.parametrize("keys", [{}, {"weights": "w"}, {"shuffle": {"block": 4}}])
def test_replacements_stay_in_the_subset(pipeline, digests, keys):
    rows = table(200)
    half = set(indices(digests(pipeline(rows, subset={"to": 0.5}))))
    bad = set(sorted(half)[::7])
    file = pipeline(spoiled(rows, bad), subset={"to": 0.5}, on_error="replace", **keys)
    seen = indices(digests(file, "--epochs", 2))
    assert len(seen) == 200
    assert set(seen) <= {i for i in half - bad if "weights" not in keys or rows[i]["w"] > 0}


def test_check_covers_the_subset_and_its_weights(pipeline, stoker):
    rows = spoiled(table(20), {3, 4})
    rows[9]["w"] = -1
    file = pipeline(rows, subset={"indices": [9, 4, 1, 4]}, weights="w")
    first, second, summary = stoker("check", file, check=False).stdout.splitlines()
    assert "line 5" in first
    assert "line 10" in second
    assert 'weight "w" is -1' in second
    assert summary == "3 samples checked: 2 bad, 0 damaged"


def test_balanced_classes_share_an_epoch_and_its_batches(pipeline, digests):
    rows = table(1200)
    batches = digests(pipeline(rows, weights="balanced", subset={"to": 0.75}), "--epochs", 2)
    epochs = [indices(batches[:18]), indices(batches[18:])]
    assert set(epochs[0]) != set(epochs[1])
    for epoch in epochs:
        classes = Counter(rows[i]["label"] for i in epoch)
        assert len(epoch) == 900
        assert list(classes.values()) == pytest.approx([300] * 3, abs=1)
    assert all(len({rows[i]["label"] for i in batch["index"]}) == 3 for batch in batches)


def test_samples_come_in_proportion_to_a_column(pipeline, digests):
    counts = Counter(indices(digests(pipeline(table(40), weights="w"), "--epochs", 300)))
    assert not any(counts[i] for i in range(0, 40, 4))
    assert [counts[i] for i in range(40)] == pytest.approx([0, 200, 400, 600] * 10, abs=40)


def test_a_sample_without_a_weight_is_refused_or_left_out(pipeline, run, digests, refusal):
    rows = [{"x": i, "w": None if i == 2 else 1} for i in range(5)]
    assert 'line 3: its weight "w" is missing' in refusal(pipeline(rows, weights="w"))
    lenient = pipeline(rows, weights="w", on_error="replace")
    assert sorted(indices(digests(lenient))) == [0, 1, 3, 4]
    assert "1 of the 5 samples cannot be used" in run(lenient).stderr


@pytest.mark.parametrize("count", [96, 101])
def test_blocks_are_shuffled_and_stay_whole(pipeline, digests, count):
    seen = indices(digests(pipeline(table(count), shuffle={"block": 8}), "--epochs", 4))
    blocks = [list(range(count))[first : first + 8] for first in range(0, count, 8)]
    orders = []
    for first in range(0, len(seen), count):
        epoch = seen[first : first + count]
        orders.append([list(run) for _, run in itertools.groupby(epoch, lambda i: i // 8)])
        assert sorted(orders[-1]) == blocks != orders[-1]
    assert all(a != b for a, b in itertools.combinations(orders, 2))
    assert len({order.index(blocks[-1]) for order in orders}) > 1


def test_blocks_stay_sequential_under_a_split_and_weights(pipeline, digests):
    file = pipeline(table(2000), shuffle={"block": 50}, subset={"to": 0.5}, weights="w")
    for batch in digests(file):
        assert batch["index"] == sorted(batch["index"])
        assert batch["index"][-1] - batch["index"][0] < 150


@pytest.mark.parametrize("last_batch", ["keep", "pad", "wrap", "rollover"])
def test_a_step_of_windows_has_the_same_samples_on_any_ranks(pipeline, digests, last_batch):
    def steps(world):
        keys = {"shuffle": {"block": 5, "window": 6}, "last_batch": last_batch}
        file = pipeline(table(103), **keys, batch_size=12 // world)
        ranks = [digests(file, "--epochs", 2, "--shard", f"{r}/{world}") for r in range(world)]
        return [sorted(indices(batches)) for batches in zip(*ranks, strict=True)]

    assert steps(1) == steps(3) == steps(4)


def test_windows_resume_on_other_ranks_but_not_with_another_window(
    pipeline, digests, refusal, state
):
    file, seen = pipeline(table(103), shuffle={"block": 5, "window": 6}, batch_size=4), []
    for rank in range(2):
        saved = state.with_name(f"{rank}.json")
        seen += digests(file, "--shard", f"{rank}/2", "--batches", 5, "--save-state", saved)
    for rank in range(3):
        seen += digests(file, "--shard", f"{rank}/3", "--resume", saved)
    assert sorted(indices(seen)) == list(range(103))
    other = pipeline(table(103), shuffle={"block": 5})
    assert "shuffle.window is 6 in the state and 0 here" in refusal(other, "--resume", saved)


ORDER = {"subset": {"to": 0.8}, "weights": "w", "shuffle": {"block": 3}, "batch_size": 7}


@pytest.mark.parametrize("last_batch", ["keep", "rollover"])
def test_they_resume_together_at_every_step(pipeline, digests, state, last_batch):
    file = pipeline(table(30), **ORDER, last_batch=last_batch)
    whole = digests(file, "--epochs", 2)
    stepped = digests(file, "--batches", 1, "--save-state", state)
    for _ in whole[1:]:
        stepped += digests(
            file, "--epochs", 2, "--batches", 1, "--resume", state, "--save-state", state
        )
    assert stepped == whole


def test_a_state_of_another_order_is_refused(pipeline, run, refusal, state):
    rows = table(30)
    run(pipeline(rows, **ORDER), "--batches", 1, "--save-state", state)
    for change, named in [
        ({"subset": {"to": 0.8, "seed": 1}}, 'subset is "0 to 0.8 with seed 0" in the state'),
        ({"subset": {"indices": list(range(24))}}, '"24 indices'),
        ({"weights": "balanced"}, 'and "balanced" here'),
        ({"weights": None}, "and not set here"),
        ({"shuffle": True}, "shuffle.block is 3 in the state and 1 here"),
    ]:
        assert named in refusal(pipeline(rows, **ORDER | change), "--resume", state)
    rows[5]["w"] = 9
    assert "weights is" in refusal(pipeline(rows, **ORDER), "--resume", state)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"subset": [1]}, 'subset: expected {"indices"'),
        ({"subset": {"indices": []}}, "subset.indices: the list is empty"),
        ({"subset": {"indices": [0, -1]}}, "subset.indices[1]: expected a number from 0 up"),
        ({"subset": {"indices": [0, 20]}}, "subset.indices[1]: there is no sample 20 among 20"),
        ({"subset": {"indices": [0], "to": 1}}, "subset: give either"),
        ({"subset": {"indexes": [0]}}, 'did you mean "indices"?'),
        ({"subset": {"to": 90}}, "0 <= from < to <= 1"),
        ({"subset": {"to": 0.01}}, "of 20 samples, there is none"),
        ({"weights": [1, 2]}, 'weights: expected "balanced" or a column'),
        ({"weights": "lable"}, 'did you mean "label"?'),
        ({"weights": "w", "subset": {"indices": [0, 4]}}, "add up to 0"),
        ({"shuffle": {"block": 0}}, "shuffle.block: expected a number from 1"),
        ({"shuffle": {"block": 2, "window": 0}}, "shuffle.window: expected a number from 1"),
        ({"shuffle": {}}, 'shuffle: the key "block" is missing'),
    ],
)
def test_mistakes_are_named(pipeline, refusal, keys, message):
    assert message in refusal(pipeline(table(20), **keys))


def test_weights_need_labels_or_numbers(pipeline, refusal):
    rows = [{"x": 1, "text": "a"}]
    assert "needs classes" in refusal(pipeline(rows, weights="balanced"))
    assert 'one number a sample in "text"' in refusal(pipeline(rows, weights="text"))
