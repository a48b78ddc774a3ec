"""Batches under a budget of tokens."""

import json

import numpy as np
import pytest

from tests.cli.outputs import indices


def sentences(count, spread=0.15):
    """Log-normal lengths with a median of 22, and translations whose ratio to them varies."""
    random = np.random.default_rng(0)
    source = random.lognormal(3.1, 0.6, count)
    target = 1.05 * source * random.lognormal(0, spread, count) + random.normal(0, 1, count)
    return np.stack([source, target], 1).round().clip(1, 250).astype(int)


def pairs(count):
    return [{"a": [1] * a, "b": [2] * b} for a, b in sentences(count).tolist()]


def fields(**first):
    return {"a": {"ops": [{"op": "pad", **first}]}, "b": {"ops": [{"op": "pad"}]}}


def tokens_in(folder):
    """Of each batch that was dumped, with its padding."""
    files = zip(sorted(folder.glob("*.a.npy")), sorted(folder.glob("*.b.npy")), strict=True)
    return np.array([np.load(a).size + np.load(b).size for a, b in files])


def on_ranks(digests, world, file, *flags):
    return [digests(file, "--shard", f"{rank}/{world}", *flags) for rank in range(world)]


def samples_of(ranks):
    return sorted(i for batches in ranks for i in indices(batches) if i >= 0)


def test_sentences_have_under_five_percent_of_padding(pipeline, digests):
    lengths = sentences(30_000)
    rows = [{"x": a, "y": b} for a, b in lengths.tolist()]
    file = pipeline(rows, batch_tokens={"max": 4096, "fields": ["x", "y"]}, shuffle=True)
    batches = digests(file)
    assert sorted(indices(batches)) == list(range(len(rows)))
    widths = np.array([lengths[batch["index"]].max(0).sum() for batch in batches])
    padded = widths * [len(batch["index"]) for batch in batches]
    assert padded.max() <= 4096
    assert padded.mean() > 0.97 * 4096
    assert 1 - lengths.sum() / padded.sum() < 0.05
    assert abs(np.corrcoef(widths, range(len(widths)))[0, 1]) < 0.2


@pytest.mark.parametrize(
    "op",
    [
        {"op": "pad"},
        {"op": "pad", "multiple_of": 16},
        {"op": "pad", "length": 30, "truncate": True},
        {"op": "concat"},
    ],
)
def test_tensors_fill_the_budget_and_stay_in_it(pipeline, digests, tmp_path, device, op):
    file = pipeline(pairs(400), fields() | {"a": {"ops": [op]}}, batch_tokens={"max": 1000})
    batches = digests(file, "--dump", tmp_path / "dump", device=device)
    assert sorted(indices(batches)) == list(range(400))
    tokens = tokens_in(tmp_path / "dump")
    assert tokens.max() <= 1000
    assert np.median(tokens) > 930


def test_a_column_gives_the_lengths_of_what_is_decoded(pipeline, digests, refusal, tmp_path):
    rows = []
    for i, length in enumerate([3, 17, 4, 9, 8, 1, 16, 2]):
        np.save(tmp_path / f"{i}.npy", np.ones(length, np.int16))
        rows.append({"path": str(tmp_path / f"{i}.npy"), "frames": length})
    ops = [{"op": "decode_npy"}, {"op": "pad", "multiple_of": 8}]

    def file(**budget):
        source = {"type": "manifest", "path": "rows.jsonl", "files": ["path"]}
        return pipeline(rows, {"path": {"ops": ops}}, source=source, batch_tokens=budget)

    assert 'the lengths of "path" are not known' in refusal(file(max=32))
    batches = digests(file(max=32, lengths={"path": "frames"}))
    assert [batch["index"] for batch in batches] == [[0, 2, 4, 5], [7, 3], [6], [1]]


@pytest.mark.parametrize("counted", [["x"], ["x", "y"]])
def test_many_ranks_take_the_batches_of_one(pipeline, digests, counted):
    rows = [{"x": a, "y": b} for a, b in sentences(20_000).tolist()]
    budget = {"max": 600, "window": 1500, "fields": counted}
    file = pipeline(rows, batch_tokens=budget, shuffle=True, last_batch="discard")
    alone = [batch["index"] for batch in digests(file)]
    assert len(alone) > 600
    for rank in (0, 170, 299):
        taken = [batch["index"] for batch in digests(file, "--shard", f"{rank}/300")]
        assert taken == alone[: len(alone) // 300 * 300][rank::300]


@pytest.mark.parametrize("world", [2, 5])
def test_ranks_take_the_same_batches_in_equal_steps(pipeline, digests, world):
    def file(last_batch):
        budget = {"max": 600, "window": 64}
        return pipeline(
            pairs(200), fields(), batch_tokens=budget, shuffle=True, last_batch=last_batch
        )

    alone = [batch["index"] for batch in digests(file("keep"))]
    dropped = on_ranks(digests, world, file("discard"))
    dealt = [batch["index"] for step in zip(*dropped, strict=True) for batch in step]
    assert dealt == alone[: len(alone) // world * world]
    kept = on_ranks(digests, world, file("keep"))
    assert {len(batches) for batches in kept} == {-(-len(alone) // world)}
    assert samples_of(kept) == list(range(200))


def test_a_last_batch_is_shared_and_an_idle_rank_gets_a_padding_row(pipeline, digests, stoker):
    file = pipeline(pairs(2), fields(), batch_tokens={"max": 600})
    assert sorted(indices(batches) for batches in on_ranks(digests, 3, file)) == [[-1], [0], [1]]
    file = pipeline(pairs(2), fields(), batch_tokens={"max": 600}, last_batch="discard")
    done = stoker("bench", file, "--shard", "0/3", "--device", "cpu", check=False)
    assert "do not fill a batch of 600 tokens on every rank" in done.stderr


@pytest.mark.parametrize(
    ("lengths", "world"),
    [([2] * 9, 2), ([2] * 14, 3), ([1] * 8 + [8], 4)],
    ids=["one row is left", "two rows are left", "one last batch is too short to share"],
)
def test_no_rank_gets_mere_padding_while_there_are_rows(pipeline, digests, state, lengths, world):
    rows = [{"x": length} for length in lengths]
    file = pipeline(rows, batch_tokens={"max": 8, "fields": ["x"]})
    ranks = on_ranks(digests, world, file)
    assert sorted(i for batches in ranks for i in indices(batches)) == list(range(len(rows)))
    assert {len(batches) for batches in ranks} == {-(-len(digests(file)) // world)}
    first = digests(file, "--shard", f"0/{world}", "--batches", 1, "--save-state", state)
    assert first + digests(file, "--shard", f"0/{world}", "--resume", state) == ranks[0]


def test_a_run_resumes_at_every_step_and_on_other_ranks(pipeline, digests, state):
    file = pipeline(pairs(40), fields(), batch_tokens={"max": 500, "window": 16}, shuffle=True)
    whole = digests(file, "--epochs", 2, workers=2)
    for taken in range(1, len(whole)):
        digests(file, "--epochs", 2, "--batches", taken, "--save-state", state, workers=0)
        assert digests(file, "--epochs", 2, "--resume", state) == whole[taken:]
    first = digests(file, "--batches", 3, "--save-state", state)
    assert samples_of([first, *on_ranks(digests, 3, file, "--resume", state)]) == list(range(40))


def test_the_budget_can_change_only_between_epochs(pipeline, run, digests, refusal, state):
    rows = pairs(40)
    file = pipeline(rows, fields(), batch_tokens={"max": 500})
    others = [
        pipeline(rows, fields(), batch_tokens={"max": 600}),
        pipeline(rows, fields(), batch_tokens={"max": 500, "window": 20}),
        pipeline(rows, fields(multiple_of=8), batch_tokens={"max": 500}),
        pipeline(rows, fields()),
    ]
    run(file, "--batches", 1, "--save-state", state)
    for other in others:
        assert "batch_tokens, which can change only between" in refusal(other, "--resume", state)
    state.write_text(json.dumps(json.loads(state.read_text()) | {"position": 1}))
    assert "position 1" in refusal(file, "--resume", state)
    run(file, "--save-state", state)
    for other in others:
        assert sorted(indices(digests(other, "--epochs", 2, "--resume", state))) == list(range(40))


def test_a_sample_past_the_budget_is_refused_or_left_out(pipeline, digests, refusal, stoker):
    rows = pairs(300)
    rows[6]["a"] = [1] * 900
    strict = pipeline(rows, fields(), batch_tokens={"max": 800})
    problem = f"line 7: it takes {900 + len(rows[6]['b'])} tokens by itself"
    assert problem in refusal(strict)
    assert problem in stoker("check", strict, check=False).stdout
    lenient = pipeline(rows, fields(), batch_tokens={"max": 800}, on_error="replace")
    assert sorted(indices(digests(lenient))) == [i for i in range(300) if i != 6]
    hopeless = pipeline(rows, fields(), batch_tokens={"max": 40}, on_error="replace")
    assert "more than the max_error_rate" in refusal(hopeless)


@pytest.mark.parametrize("op", ["pad", "concat"])
def test_replacements_fit_the_budget(pipeline, digests, tmp_path, op):
    rows = [row | {"x": None if i % 7 == 0 else i} for i, row in enumerate(pairs(500))]
    rows[1]["a"] = rows[2]["b"] = None
    file = pipeline(
        rows,
        fields() | {"a": {"ops": [{"op": op}]}, "x": {}},
        batch_tokens={"max": 600},
        on_error="replace",
    )
    seen = indices(digests(file, "--dump", tmp_path / "dump"))
    assert tokens_in(tmp_path / "dump").max() <= 600
    assert len(seen) == 500
    assert seen.count(-1) < 5
    assert not any(i % 7 == 0 or i in (1, 2) for i in seen)
    assert indices(digests(file, workers=2)) == seen


def test_a_row_that_nothing_fits_is_masked(pipeline, run):
    rows = [{"a": [1] * length, "b": [2], "x": x} for length, x in [(1, None), (9, 1), (9, 2)]]
    done = run(pipeline(rows, fields() | {"x": {}}, batch_tokens={"max": 10}, on_error="replace"))
    assert [json.loads(line)["index"] for line in done.stdout.splitlines()] == [[-1], [1], [2]]
    assert "it was masked" in done.stderr


@pytest.mark.parametrize(
    ("budget", "keys", "message"),
    [
        (4096, {}, 'batch_tokens: expected {"max": N}'),
        ({"max": 0}, {}, "batch_tokens.max: expected a number from 1"),
        ({"max": 999, "window": 0}, {}, "batch_tokens.window: expected a number from 1"),
        ({"max": 999, "fields": ["a", "a"]}, {}, '"a" is there twice'),
        ({"max": 999, "fields": ["c"]}, {}, 'there is no field or column "c"'),
        ({"max": 999, "lengths": {"c": "a"}}, {}, '"c" is not a field that is counted'),
        ({"max": 999, "lengths": {"a": "b"}}, {}, "batch_tokens.lengths.a: listing the source"),
        ({"max": 999, "lengths": ["a"]}, {}, "batch_tokens.lengths: expected an object"),
        ({"max": 999}, {"batch_size": 8}, "give this or batch_size, not both"),
        ({"max": 999}, {"last_batch": "pad"}, '"pad" needs a batch_size'),
        ({"max": 999}, {"last_batch": "rollover"}, '"rollover" needs a batch_size'),
        ({"max": 1}, {"on_error": "mask"}, "5 of the 5 samples cannot be used"),
    ],
)
def test_mistakes_are_named(pipeline, refusal, budget, keys, message):
    assert message in refusal(pipeline(pairs(5), fields(), batch_tokens=budget, **keys))
