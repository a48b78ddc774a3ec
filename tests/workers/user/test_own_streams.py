"""The stream of extended_worker.cpp, through the `stoker` program."""

import json

from tests.cli.outputs import error_line, indices
from tests.daemon.conftest import place, serve  # noqa: F401

SUMS = {"type": "sums", "lanes": 3}
SUM = {"sum": ["sum"]}


def test_its_batches_depend_on_the_seed_and_not_on_the_workers(digests):
    def run(*flags, **keys):
        return digests(SUMS, SUM, "--epochs", 2, *flags, batch_size=50, **keys)

    calm = run()
    assert indices(calm) == [*range(300), 301, 302, 305] * 2
    assert run("--workers", 1) == run("--workers", 4) == calm != run(seed=8)


def test_a_saved_state_resumes_from_its_snapshots(digests, load, tmp_path):
    state = tmp_path / "state.json"
    first = digests(SUMS, SUM, "--batches", 7, "--save-state", state, batch_size=30)
    rest = digests(SUMS, SUM, "--resume", state, "--workers", 1, batch_size=30)
    assert first + rest == digests(SUMS, SUM, batch_size=30)
    resumed = load(SUMS, {"age": ["age"]}, "--resume", state, batch_size=30)
    assert resumed[0]["age"][0] == 70 - 64 + 1


def test_a_bad_item_is_skipped_and_a_failure_is_raised(digests, error):
    masked = digests(SUMS | {"bad": 1}, SUM, "--batches", 1, batch_size=8, on_error="mask")
    assert masked[0]["index"] == [0, 1, 2, -1, -1, -1, 6, 7]
    assert "sums lane 0, item 0: sums: it broke" in error(1, SUMS | {"fatal": 0}, SUM)
    assert "expected 1 to 4096 lanes" in error(2, SUMS | {"lanes": 0}, SUM)


def test_check_and_bench_take_a_stream(stoker, worker, tmp_path):
    def command(name, source, *flags):
        file = tmp_path / "stream.json"
        file.write_text(json.dumps({"source": source, "fields": {"sum": {}}, "batch_size": 7}))
        return stoker(name, file, "--worker-program", worker, "--workers", 2, *flags, check=False)

    found = command("check", SUMS | {"bad": 99}).stdout.splitlines()
    assert found[0] == "bad: sums lane 0, item 99: it is odd"
    assert found[3:] == ["303 samples checked: 3 bad, 0 damaged"]
    assert "item 9: sums: it broke" in command("check", SUMS | {"fatal": 9}).stdout
    timed = command("bench", SUMS, "--seconds", 0.1, "--json", "--device", "cpu")
    assert json.loads(timed.stdout)["samples"] > 0


def test_the_daemon_refuses_a_stream(stoker, serve, worker, tmp_path):  # noqa: F811
    daemon = serve("--worker-program", worker)
    file = tmp_path / "stream.json"
    file.write_text(json.dumps({"source": SUMS, "fields": {"sum": {}}}))
    refused = stoker("run", file, "--connect", daemon.socket, "--device", "cpu", check=False)
    assert "a stream has none" in error_line(refused, 2)
