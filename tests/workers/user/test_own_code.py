"""The sources and ops of extended_worker.cpp, when they work."""

import math

import numpy as np
from PIL import Image

from tests.cli.outputs import indices
from tests.pipeline.pixels.draws import Draws, key_of

PROBE = {"type": "probe"}
MIXED = {
    "draws": ["draws"],
    "ids": ["ids", "keep", "pad"],
    "pixels": ["pixels", {"op": "random_crop", "size": 3}, "keep", "random_flip"],
    "draw": ["text", "draw"],
}


def normal(draws):
    while True:
        x, y = draws.uniform(-1, 1), draws.uniform(-1, 1)
        if 0 < (square := x * x + y * y) < 1:
            return x * math.sqrt(-2 * math.log(square) / square)


def test_streams_follow_the_seed_the_name_and_the_place(load):
    fields = {"x": ["draws"], "once": ["text", "draw"], "twice": ["text", "draw", "draw"]}
    for batch in load(PROBE, fields, "--epochs", 2, batch_size=24, shuffle=True):
        for position, index in enumerate(batch["index"]):
            place = batch["epoch"], position
            draws = Draws(key_of(7, "probe", index), *place)
            *exact, last = batch["x"][position]
            assert exact == [draws.uniform(), draws.uniform(2, 5), draws.below(1000)]
            assert math.isclose(last, normal(draws), rel_tol=1e-12)
            for occurrence, name in enumerate(["once", "twice"]):
                draws = Draws(key_of(7, name, "draw", occurrence), *place)
                assert batch[name][position] == draws.uniform()


def test_columns_and_results_of_every_kind_take_built_in_ops(load):
    fields = {
        "ids": ["ids", {"op": "pad", "value": -1}],
        "crop": ["pixels", "keep", {"op": "center_crop", "size": 2}],
        "untyped": ["untyped", {"op": "cast", "dtype": "int64"}],
        "number": ["text", "keep", "parse_int"],
        "padded": ["text", "tokenize", "pad"],
        "joined": ["text", {"op": "tokenize", "declared": False}, "concat"],
    }
    (batch,) = load(PROBE, fields, batch_size=24)
    for index in range(24):
        count, height, width = 1 + index % 7, 4 + index, 6 + 2 * index
        pixels = ((np.arange(height * width * 3) + index) % 256).reshape(height, width, 3)
        top, left = round((height - 2) / 2), round((width - 2) / 2)
        assert batch["ids"][index].tolist() == [index] * count + [-1] * (7 - count)
        assert np.array_equal(batch["crop"][index], pixels[top : top + 2, left : left + 2])
        assert batch["untyped"][index].tolist() == [-1, (index + pixels.size) % 256]
        assert batch["number"][index] == int("1" * count)
        assert bytes(batch["padded"][index]) == (b"1" * count).ljust(7, b"\0")
    assert bytes(batch["joined"]) == b"1" * batch["ids_length"].sum()


def test_bytes_are_decoded_and_paths_start_at_the_file(load, tmp_path):
    names = ["a.jpg", "b.png"]
    for name in names:
        noise = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
        Image.fromarray(noise).save(tmp_path / name)
    fields = {"x": ["file", "keep", "decode_image", {"op": "resize", "size": [9, 11]}]}
    (batch,) = load({"type": "files", "paths": names}, fields, batch_size=2)
    for row, name in zip(batch["x"], names, strict=True):
        assert np.array_equal(row, Image.open(tmp_path / name).resize((11, 9), Image.BILINEAR))


def test_lengths_and_numbers_plan_token_batches(load):
    by_lengths = load(PROBE, {"x": ["ids", "pad"]}, batch_tokens={"max": 14})
    budget = {"max": 14, "lengths": {"x": "count"}}
    by_numbers = load(PROBE, {"x": ["text", "tokenize", "pad"]}, batch_tokens=budget)
    for batches in by_lengths, by_numbers:
        assert sorted(indices(batches)) == list(range(24))
        assert max(batch["x"].size for batch in batches) == 14


def test_labels_balance_classes(digests):
    source = PROBE | {"samples": 200}
    drawn = indices(digests(source, {"x": ["count"]}, weights="balanced", batch_size=50))
    assert 70 < sum(index < 5 for index in drawn) < 130


def test_workers_resume_and_a_crash_change_nothing(digests, run, tmp_path):
    keys = {"batch_size": 4, "shuffle": True}
    whole = digests(PROBE, MIXED, "--epochs", 2, **keys)
    assert digests(PROBE, MIXED, "--epochs", 2, "--workers", 1, **keys) == whole

    state = tmp_path / "state.json"
    first = digests(PROBE, MIXED, "--batches", 4, "--save-state", state, **keys)
    assert first + digests(PROBE, MIXED, "--epochs", 2, "--resume", state, **keys) == whole
    grown = run(PROBE | {"samples": 25}, MIXED, "--resume", state, check=False, **keys)
    assert grown.returncode == 2

    for how in "die", "io":
        (tmp_path / "once").touch()
        source = PROBE | {"how": how, "once": "once"}
        assert digests(source, MIXED, "--epochs", 2, **keys) == whole
        assert not (tmp_path / "once").exists()


def test_what_is_printed_reaches_stderr(run):
    done = run(PROBE | {"how": "print"}, {"x": ["draws"]})
    assert "seen in a log" in done.stderr
    assert "seen in a log" not in done.stdout


def test_ranks_get_the_rows_of_one_job(load):
    fields = {"x": ["draws"]}
    (whole,) = load(PROBE, fields, batch_size=24, shuffle=True)
    ranks = [load(PROBE, fields, "--shard", f"{r}/2", batch_size=12, shuffle=True) for r in (0, 1)]
    assert np.array_equal(np.concatenate([batch["x"] for (batch,) in ranks]), whole["x"])
