"""`on_error`, and `stoker check`."""

import numpy as np
import pytest

from tests.cli.inputs import DECODE, encode, label_of, make_folder, name_of, noise, write_files
from tests.cli.outputs import dumped, error_line, indices, parse_lines

JPEG = encode(noise(0, 160, 160), "JPEG")
PNG = encode(noise(0, 160, 160))
BAD = {
    "cut.jpg": JPEG[: len(JPEG) * 6 // 10],
    "cut.png": PNG[: len(PNG) * 6 // 10],
    "empty.jpg": b"",
    "page.jpg": b"<!DOCTYPE html><html><body>404 Not Found</body></html>",
}


@pytest.fixture(scope="module")
def spoiled(tmp_path_factory):
    """Twenty samples, of which 6 and 13 are bad."""
    folder = make_folder(tmp_path_factory.mktemp("spoiled"), 20)
    return write_files(folder, {name_of(6, 20): BAD["page.jpg"], name_of(13, 20): BAD["cut.png"]})


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_even_if_the_crop_misses_the_fault(run, pipeline, tmp_path, name):
    folder = write_files(tmp_path / "images", {f"a/{name}": BAD[name]})
    done = run(pipeline(folder, [DECODE, {"op": "center_crop", "size": 2}]), check=False)
    assert f"a/{name}" in error_line(done, 1)
    assert "on_error" in error_line(done, 1)


@pytest.mark.parametrize("workers", [0, 3])
def test_raise_comes_in_the_bad_batchs_turn(run, pipeline, spoiled, workers):
    done = run(pipeline(spoiled, batch_size=2), "--digest", "--workers", workers, check=False)
    assert name_of(6, 20) in error_line(done, 1)
    assert indices(parse_lines(done.stdout)) == list(range(6))


def test_mask_leaves_a_padding_row(run, pipeline, spoiled, tmp_path, device):
    file = pipeline(spoiled, [DECODE], batch_size=4, on_error="mask")
    done = run(file, "--digest", "--dump", tmp_path, "--device", device)
    rows = [-1 if i in (6, 13) else i for i in range(20)]
    assert indices(parse_lines(done.stdout)) == rows
    assert dumped(tmp_path, "label").tolist() == [-100 if i < 0 else label_of(i, 20) for i in rows]
    np.testing.assert_array_equal(dumped(tmp_path, "image"), [noise(i) * (i >= 0) for i in rows])
    assert [done.stderr.count(name_of(i, 20)) for i in (6, 13)] == [1, 1]
    assert "2 bad samples" in done.stderr


def test_replace_takes_the_same_good_sample_every_time(
    digests, pipeline, spoiled, tmp_path, device
):
    file = pipeline(spoiled, [DECODE], batch_size=4, on_error="replace")
    lines = digests(file, "--dump", tmp_path, "--workers", 3, "--device", device)
    rows = indices(lines)
    assert [place for place, index in enumerate(rows) if place != index] == [6, 13]
    assert not {-1, 6, 13} & set(rows)
    assert dumped(tmp_path, "label").tolist() == [label_of(i, 20) for i in rows]
    np.testing.assert_array_equal(dumped(tmp_path, "image"), [noise(i) for i in rows])
    assert digests(file, "--workers", 0) == lines


@pytest.mark.parametrize("policy", ["mask", "replace"])
def test_the_error_rate_is_that_of_one_epoch(run, pipeline, spoiled, tmp_path, policy):
    run(pipeline(spoiled, batch_size=20, on_error=policy), "--epochs", 60)

    good = encode(noise(0))
    files = {f"a/{i:03}.png": good if i % 2 else b"bad" for i in range(202)}
    keys = {"batch_size": 20, "on_error": policy, "shuffle": True}
    folder = write_files(tmp_path / "images", files)
    line = error_line(run(pipeline(folder, **keys), check=False), 1)
    assert "max_error_rate of 0.01 allows 100 in a whole epoch of 202" in line
    run(pipeline(folder, max_error_rate=0.5, **keys), "--epochs", 3)


def test_replace_ends_when_every_sample_is_bad(run, pipeline, tmp_path):
    file = pipeline(write_files(tmp_path / "images", BAD), on_error="replace", max_error_rate=1)
    assert "images/" in error_line(run(file, check=False, timeout=30), 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_check_lists_the_bad_and_the_damaged(stoker, tmp_path, workers):
    damaged = JPEG[: len(JPEG) * 9 // 10] + b"\xff\xd9"
    files = BAD | {"good.jpg": JPEG, "good.png": PNG, "short scan.jpg": damaged}
    done = stoker("check", write_files(tmp_path, files), "--workers", workers, check=False)
    *findings, total = done.stdout.splitlines()
    expected = [["bad", str(tmp_path / name)] for name in BAD]
    expected.append(["damaged", str(tmp_path / "short scan.jpg")])
    assert [line.split(": ")[:2] for line in findings] == expected
    assert (total, done.returncode) == ("7 samples checked: 4 bad, 1 damaged", 1)


def test_check_passes_a_clean_folder_whatever_the_batches(stoker, pipeline, folder_of):
    file = pipeline(folder_of(65), batch_size=64, last_batch="discard", shuffle=True)
    assert stoker("check", file).stdout == "65 samples checked: 0 bad, 0 damaged\n"


def test_check_finds_rows_that_cannot_share_a_batch(stoker, pipeline, tmp_path):
    files = {f"a/{i}.png": encode(noise(i, 33 if i in (0, 3) else 32)) for i in range(6)}
    folder = write_files(tmp_path / "images", files)
    done = stoker("check", pipeline(folder, [DECODE], batch_size=2), check=False)
    assert done.returncode == 1
    assert (
        f"2 of 6 samples cannot share a batch with the others; the first is {folder}/a/0.png"
        in done.stdout
    )
    assert "33 wide and 24 high" in done.stdout
    stoker("check", pipeline(folder, [DECODE], batch_size=1))
    stoker("check", pipeline(folder, [DECODE, {"op": "center_crop", "size": 8}], batch_size=2))
