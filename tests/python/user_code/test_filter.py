"""`Filter`: a subset that all workers find when the loader is made."""

import os
import re
import time

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.cli import inputs
from tests.cli.processes import wait_for
from tests.python.user_code.support import first_time, load, misbehave, on_host, plain


@pytest.fixture
def numbers(tmp_path):
    np.save(tmp_path / "n.npy", np.arange(200))
    return st.Npy({"n": tmp_path / "n.npy"})


def pipeline_of(source, function, **keywords):
    return st.Pipeline(st.Filter(source, function, **keywords)).field("n").batch(8)


def loaded(batches):
    return [n for batch in batches for n in batch["n"].tolist()]


def test_it_is_shuffled_divided_and_resumed_like_a_source_of_those_samples(numbers, tmp_path):
    np.save(tmp_path / "thirds.npy", np.arange(0, 200, 3))
    thirds = st.Pipeline(st.Npy({"n": tmp_path / "thirds.npy"})).field("n").batch(8).shuffle()
    filtered = pipeline_of(numbers, lambda row: row["n"] % 3 == 0).shuffle()
    with st.Loader(filtered, workers=2, device="cpu", shard=(1, 2)) as loader:
        assert (loader.samples, loader.key(2)) == (67, "n.npy, row 6")
        batches = [(on_host(batch), batch.state) for batch in loader.epoch(1)]
    expected = plain(load(thirds, epochs=[1], shard=(1, 2)))
    assert plain([batch for batch, _ in batches]) == expected

    with st.Loader(filtered, workers=1, device="cpu", shard=(1, 2)) as loader:
        loader.load_state(batches[1][1])
        assert plain(map(on_host, loader.epoch(1))) == expected[2:]
    as_many = pipeline_of(numbers, lambda row: row["n"] % 3 == 1).shuffle()
    with st.Loader(as_many, workers=1, device="cpu") as loader:
        assert loader.samples == 67
        with pytest.raises(st.PipelineError, match="fingerprint"):
            loader.load_state(batches[1][1])


def test_all_workers_share_one_pass_and_report_progress(numbers, tmp_path, capfd):
    log = tmp_path / "calls"

    def is_even(row):
        with open(log, "a") as file:
            file.write(f"{os.getpid()} {row['n']}\n")
        wait_for(lambda: len(set(log.read_text().split()[::2])) == 3)
        time.sleep(1.1 * (row["n"] == 100))
        return row["n"] % 2 == 0

    batches = load(pipeline_of(numbers, is_even), epochs=(0, 1), workers=3)
    assert loaded(batches) == [*range(0, 200, 2)] * 2
    assert sorted(map(int, log.read_text().split()[1::2])) == list(range(200))
    assert re.search(r"stoker: filtering: 200 of 200 samples in \d+ s", capfd.readouterr().err)


def test_only_the_columns_asked_for_are_read(tmp_path):
    inputs.write_files(tmp_path, {"a.png": b"a", "b.png": b"too large", "c.png": b"c"})
    (tmp_path / "rows.csv").write_text("file,kind\na.png,cat\nb.png,dog\nc.png,cat\n")
    rows = st.Manifest(tmp_path / "rows.csv", files=["file"])
    cats = st.Filter(rows, lambda row: row == {"kind": "cat"}, columns=["kind"])
    later = st.Filter(cats, lambda row: row["file"] != b"a")
    pipeline = st.Pipeline(later).field("file").limits(st.Limits(sample_bytes=4))
    assert plain(load(pipeline)) == [{"file": [b"c"], "index": [0]}]
    named = st.Map(later, dict, columns=["__key__"])
    assert list(named) == [{"__key__": "rows.csv, line 4"}]


def test_a_dataset_is_balanced_by_its_own_targets():
    def pipeline(source):
        return st.Pipeline(source).field("n").field("label").weights("balanced").batch(8)

    def dataset(numbers):
        rows = [{"n": n, "label": n % 3} for n in numbers]
        return st.Dataset(rows, targets=[n < 5 for n in numbers])

    odd = st.Filter(dataset(range(60)), lambda row: row["n"] % 2)
    assert plain(load(pipeline(odd))) == plain(load(pipeline(dataset(range(1, 60, 2)))))


def test_dropped_samples_need_not_fit_the_columns():
    rows = [{"n": None}, {"n": "x"}, {"n": 2}, {"n": [1.5]}, {"n": 4}]
    assert loaded(load(pipeline_of(rows, lambda row: type(row["n"]) is int))) == [2, 4]


def test_a_random_filter_does_not_depend_on_the_seed_or_the_workers(numbers):
    half = pipeline_of(numbers, lambda row: np.random.rand() < 0.5)
    kept = loaded(load(half))
    assert 60 < len(kept) < 140
    assert loaded(load(half.seed(5), workers=0)) == kept


def test_a_filter_may_not_judge_what_a_map_draws_anew_in_each_epoch(numbers):
    noisy = st.Map(numbers, lambda row: row | {"x": np.random.rand()})
    with pytest.raises(st.PipelineError, match="gave two answers for this sample"):
        load(pipeline_of(noisy, lambda row: row["x"] < 0.5))
    kept = loaded(load(pipeline_of(noisy, lambda row: row["n"] % 2 and np.random.rand() < 0.5)))
    assert 25 < len(kept) < 75
    assert all(n % 2 for n in kept)


def test_deaths_hangs_and_outages_lose_nothing(numbers, tmp_path):
    def is_odd(row):
        how = {20: "SIGKILL", 90: "hang", 150: "outage"}.get(row["n"])
        if how and first_time(tmp_path / how):
            if how == "outage":
                raise OSError("the disk is away")
            misbehave(how)
        return row["n"] % 2

    assert loaded(load(pipeline_of(numbers, is_odd), timeout=1.5)) == list(range(1, 200, 2))
    assert all((tmp_path / how).exists() for how in ("SIGKILL", "hang", "outage"))


def test_a_bad_sample_is_left_to_on_error(numbers):
    def is_small(row):
        if row["n"] == 50:
            raise st.BadData("it is rotten")
        return row["n"] < 3

    pipeline = pipeline_of(numbers, is_small)
    with st.Loader(pipeline.on_error("mask"), workers=1, device="cpu") as loader:
        batch = next(loader.epoch(0))
        assert batch.index.tolist() == [0, 1, 2, -1]
        assert re.search("50: .*it is rotten", batch.errors[0].message)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: 1 // int(row["n"] - 77), r"77: python: ZeroDivisionError"),
        (lambda row: False, "none of the 200 samples passes the filter"),
    ],
)
def test_mistakes_refuse_the_loader(numbers, function, message):
    with pytest.raises(st.PipelineError, match=message):
        load(pipeline_of(numbers, function))
