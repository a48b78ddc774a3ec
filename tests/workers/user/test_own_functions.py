"""Map and Filter with the functions of function_worker.cpp."""

import json

import numpy as np
import pytest

from tests.cli.outputs import indices, parse_lines
from tests.daemon.conftest import place, serve  # noqa: F401

COUNT = {"type": "count"}
TICKS = {"type": "ticks"}
FIELDS = {"number": ["number"], "draw": ["draw"]}


@pytest.fixture
def worker(bin_folder):
    return bin_folder.parent / "tests" / "function_worker"


def scaled(source, **arguments):
    return {"type": "map", "source": source, "function": {"type": "scale", **arguments}}


def multiples(source, of, **arguments):
    function = {"type": "multiples", "of": of, **arguments}
    return {"type": "filter", "source": source, "function": function, "columns": ["number"]}


def test_they_nest_in_any_order_around_any_source(load, tmp_path):
    np.save(tmp_path / "numbers.npy", np.arange(30))
    for base in (COUNT, {"type": "npy", "columns": {"number": "numbers.npy"}}):
        source = multiples(scaled(multiples(multiples(scaled(base, by=3), 2), 4), by=5), 8)
        (batch,) = load(source, FIELDS, batch_size=30)
        assert batch["number"].tolist() == [0, 120, 240, 360]
        assert batch["index"] == [0, 1, 2, 3]
        assert len(set(batch["draw"])) == 4


def test_draws_depend_on_the_epoch_and_not_on_the_workers(digests):
    def run(*flags):
        return digests(scaled(multiples(COUNT, 2)), FIELDS, "--epochs", 2, *flags, batch_size=15)

    first, second = run()
    assert first["index"] == second["index"]
    assert first["crc32"]["draw"] != second["crc32"]["draw"]
    assert run("--workers", 3) == [first, second]


def test_token_budgets_and_weights_follow_the_samples_that_are_left(load):
    fields = {"ids": ["ids", "pad"], "number": ["number"], "label": ["label"]}
    for source, length in [
        (scaled(multiples(COUNT, 2)), lambda number: 1 + number % 5),
        (multiples(scaled(COUNT, ids=7), 2), lambda number: 7),
    ]:
        batches = load(source, fields, batch_tokens={"max": 14}, weights="balanced")
        assert len(indices(batches)) == 15
        for batch in batches:
            assert batch["ids"].size <= 14
            assert batch["ids_length"].tolist() == [length(n) for n in batch["number"]]
            assert batch["number"].tolist() == [2 * index for index in batch["index"]]


def test_the_daemon_runs_them(digests, stoker, worker, serve, tmp_path):  # noqa: F811
    source = scaled(multiples(COUNT, 2), ids=3)
    fields = FIELDS | {"ids": ["ids", "pad"], "name": ["__key__"]}
    expected = digests(source, fields, shuffle=True, batch_tokens={"max": 9})
    daemon = serve("--worker-program", worker)
    flags = "--digest", "--device", "cpu", "--connect", daemon.socket
    assert parse_lines(stoker("run", tmp_path / "pipeline.json", *flags).stdout) == expected
    assert len(expected) == 5


def test_a_filtered_stream_has_the_streams_own_items_and_resumes(load, digests, tmp_path):
    fields = FIELDS | {"noise": ["noise"]}

    def rows(source):
        batches = load(source, fields, batch_size=50)
        return [row for b in batches for row in zip(b["number"], b["noise"], strict=True)]

    source = scaled(multiples(scaled(multiples(TICKS, 2), by=3), 4), by=5)
    assert rows(source) == [(15 * n, noise) for n, noise in rows(scaled(TICKS)) if n % 4 == 0]

    whole, state = digests(source, fields, batch_size=50), tmp_path / "state.json"
    head = digests(source, fields, "--batches", 4, "--save-state", state, batch_size=50)
    assert "snapshots" in json.loads(state.read_text())
    assert head + digests(source, fields, "--resume", state, "--workers", 1, batch_size=50) == whole


def nested(depth):
    return COUNT if depth == 0 else scaled(nested(depth - 1))


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        (multiples(COUNT, 1, deadly=17), 2, "count sample 17: this sample took down 3 workers"),
        (scaled(COUNT, stray=True), 1, 'it returned "drew", which is not among its columns()'),
        (scaled(multiples(COUNT, "x")), 2, "source.source.function.of: expected a whole number"),
        (scaled({"type": "npy"}), 2, 'source.source: the key "columns" is missing'),
        (scaled("count"), 2, 'source.source: expected {"type": NAME, ...}'),
        (scaled(COUNT) | {"type": "filter"}, 2, 'unknown function for a filter "scale"'),
        (nested(17), 2, "more than the limit of 16 sources"),
    ],
    ids=lambda value: json.dumps(value)[:30],
)
def test_mistakes_are_named(error, source, status, message):
    assert message in error(status, source, {"number": ["number"]})


def test_too_many_samples_to_filter_are_refused_at_once(error, tmp_path):
    np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.uint8, (2**31 + 1,))
    source = {"type": "npy", "columns": {"number": "sparse.npy"}, "accept": ["zeros"]}
    message = error(2, multiples(source, 1), {"number": ["number"]})
    assert "more than the limit of 2147483648" in message
