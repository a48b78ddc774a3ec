"""Mixtures through the `stoker` program, up to thousands of parts."""

import json
import os
import re
import resource
import time

import numpy as np

from tests.cli.outputs import dumped, indices

TOKENS = np.random.default_rng(0).integers(1, 50_000, 4096).astype("uint16")


def write_mixture(file, weights, length, **keys):
    """Part n is the file n.bin beside the pipeline's."""
    source = {"type": "tokens", "dtype": "uint16", "length": length, **keys}
    parts = [
        {"name": str(number), "weight": weight, "source": source | {"path": f"{number}.bin"}}
        for number, weight in weights.items()
    ]
    pipeline = {
        "source": {"type": "mixture", "parts": parts},
        "fields": {"tokens": {}, "part": {}},
        "shuffle": True,
        "batch_size": 8,
    }
    file.write_text(json.dumps(pipeline))
    return file


def test_run_reports_tokens_and_parts_and_resumes_with_other_weights(run, digests, tmp_path, state):
    for number in range(3):
        TOKENS[number * 640 : (number + 1) * 640].tofile(tmp_path / f"{number}.bin")
    first = write_mixture(tmp_path / "first.json", {0: 3, 1: 1}, 16)
    report = run(first, "--batches", 4, "--save-state", state).stderr
    assert re.search(r"tokens +[\d,]+ tokens/s, 512 in all; 0.00% padding", report)
    assert re.search(r"part +0: 75.0% of the samples, 0.6 passes", report)
    assert re.search(r"part +1: 25.0% of the samples, 0.2 passes", report)

    second = write_mixture(tmp_path / "second.json", {0: 1, 2: 1}, 16)
    before = indices(digests(first, "--batches", 4))
    after = indices(digests(second, "--batches", 4, "--resume", state))
    assert sorted(index for index in before + after if index < 40) == list(range(40))


def test_check_and_index_go_through_every_part(stoker, tmp_path):
    for number in range(2):
        TOKENS[: 64 * (number + 1)].tofile(tmp_path / f"{number}.bin")
    file = write_mixture(tmp_path / "pipeline.json", {0: 1, 1: 0}, 16)
    assert "12 samples" in stoker("check", file, "--workers", 1).stdout
    assert stoker("index", file).stdout.startswith("12 samples")


def test_more_parts_than_files_can_be_open(run, tmp_path, state):
    for number in range(300):
        (TOKENS[:8] // 1000 * 1000 + number).tofile(tmp_path / f"{number}.bin")
    file = write_mixture(tmp_path / "pipeline.json", dict.fromkeys(range(300), 1), 4)
    done = run(
        file,
        *("--dump", tmp_path / "dump", "--save-state", state),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    part = dumped(tmp_path / "dump", "part")
    assert np.bincount(part).tolist() == [2] * 300
    assert (dumped(tmp_path / "dump", "tokens") % 1000 == part[:, None]).all()
    assert "281 others: 93.7% of the samples, at most 1.00 passes" in done.stderr

    # The data is still compared, also when few of the parts are left.
    few = write_mixture(tmp_path / "few.json", {7: 1, 8: 1}, 4)
    run(few, "--resume", state, "--epochs", 2)
    TOKENS[:8].tofile(tmp_path / "7.bin")
    for changed in (file, few):
        refused = run(changed, "--resume", state, check=False)
        assert 'the part "7" has other values' in refused.stderr


def test_two_trillion_tokens_start_and_resume_at_once(digests, tmp_path, state):
    """STOKER_TEST_START_SECONDS sets the limit, which by default suits a slow or busy build."""
    for number in range(2000):
        with open(tmp_path / f"{number}.bin", "wb") as file:
            file.truncate(2 * 10**9)
    limit = float(os.environ.get("STOKER_TEST_START_SECONDS", "100"))
    for weight_of, flags in [(lambda n: 1 + n, []), (lambda n: 1 / (1 + n), ["--resume", state])]:
        weights = {number: weight_of(number) for number in range(2000)}
        file = write_mixture(tmp_path / "pipeline.json", weights, 4000, accept=["zeros"])
        began = time.monotonic()
        assert len(indices(digests(file, "--batches", 1, "--save-state", state, *flags))) == 8
        print(f"{time.monotonic() - began:.2f} s")
        assert time.monotonic() - began < limit
    parts = json.loads(state.read_text())["parts"]
    assert sum(part["samples"] for part in parts) * 4000 == 2 * 10**12
    assert sum(part["taken"] for part in parts) == 16
