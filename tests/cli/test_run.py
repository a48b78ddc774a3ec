"""What `stoker run` prints and writes."""

import contextlib
import os
import pty
import re
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.cli.inputs import AUGMENT, DECODE, label_of, name_of, noise
from tests.cli.outputs import dumped, error_line, parse_lines


def test_digests_are_checksums_of_the_dumps(digests, pipeline, folder_of, tmp_path, device):
    def normalized(**keys):
        return {"from": "image", "ops": [DECODE, {"op": "normalize", **keys}]}

    fields = {
        "image": {"ops": [DECODE]},
        "single": normalized(layout="channels_last"),
        "half": normalized(dtype="float16", layout="nhwc"),
        "brain": normalized(dtype="bfloat16"),
        'a "name" \\ é': {"from": "label"},
        "file": {"from": "image"},
    }
    out = tmp_path / "made" / "dump"
    file = pipeline(folder_of(10), fields=fields, batch_size=4)
    lines = digests(file, "--dump", out, "--epochs", 2, "--device", device)

    assert [(line["epoch"], line["step"]) for line in lines] == [divmod(i, 3) for i in range(6)]
    for number, line in enumerate(lines):
        arrays = {name: np.load(out / f"{number:06}.{name}.npy") for name in fields}
        assert arrays["brain"].dtype == np.float32
        arrays["brain"] = (arrays["brain"].view(np.uint32) >> 16).astype(np.uint16)
        assert line["crc32"] == {name: zlib.crc32(a.tobytes()) for name, a in arrays.items()}

        files = [(folder_of(10) / name_of(i, 10)).read_bytes() for i in line["index"]]
        assert arrays["file"].tobytes() == b"".join(files)
        offsets = np.load(out / f"{number:06}.file_offsets.npy")
        assert offsets.tolist() == np.cumsum([0, *map(len, files)]).tolist()

    pixels = np.stack([noise(i % 10) for i in range(20)])
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    floats = (pixels.astype(np.float32) / np.float32(255) - mean) / std
    for name, expected in {
        "image": pixels,
        "single": floats.transpose(0, 3, 1, 2),
        "half": floats.astype(np.float16),
        'a "name" \\ é': np.int64([label_of(i % 10, 10) for i in range(20)]),
    }.items():
        np.testing.assert_array_equal(dumped(out, name), expected, strict=True)


def test_a_folder_means_the_training_recipe(digests, pipeline, folder_of):
    ops = [DECODE, {"op": "random_resized_crop", "size": 224}, {"op": "random_flip"}]
    ops.append({"op": "normalize", "dtype": "bfloat16"})
    file = pipeline(folder_of(257), ops, batch_size=256, shuffle=True, seed=42, last_batch="keep")
    assert digests(folder_of(257)) == digests(file)


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ([], 3),
        (["--epochs", 0], 0),
        (["--batches", 0], 0),
        (["--batches", 2], 2),
        (["--batches", 5], 3),
        (["--batches", 5, "--epochs", 9], 5),
    ],
)
def test_it_stops_at_the_first_limit(digests, pipeline, folder_of, flags, count):
    assert len(digests(pipeline(folder_of(10), batch_size=4), *flags)) == count


def test_the_report_ends_with_the_bottleneck(run, pipeline, folder_of, device):
    done = run(pipeline(folder_of(10), batch_size=4), "--epochs", 2, "--device", device)
    lines = done.stdout.splitlines()
    assert re.fullmatch(rf"20 samples in 6 batches, .* samples/s on {device}.* 1 worker", lines[0])
    assert lines[-1].startswith("Limited by ")
    assert "samples/s" not in done.stderr, "a progress bar was drawn into a pipe"


def test_with_digests_the_report_goes_to_stderr(run, pipeline, folder_of):
    done = run(pipeline(folder_of(10), batch_size=4), "--digest")
    assert list(parse_lines(done.stdout)[0]) == ["epoch", "step", "index", "crc32"]
    assert done.stderr.splitlines()[-1].startswith("Limited by ")


def test_auto_says_when_it_falls_back_to_the_cpu(stoker, pipeline, folder_of):
    done = stoker("run", pipeline(folder_of(10)), env={"CUDA_VISIBLE_DEVICES": ""})
    assert " on cpu " in done.stdout
    assert "CPU" in done.stderr


def test_a_terminal_gets_a_progress_bar(start, pipeline, folder_of):
    screen, terminal = pty.openpty()
    file = pipeline(folder_of(10), AUGMENT, batch_size=4)
    process = start(file, "--epochs", 1, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Reading fails once the program has closed its end.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait(timeout=20) == 0
    assert re.search(rb"\repoch 0 \[#+\.+\] 1/3", shown)


def test_a_closed_pipe_ends_the_run_quietly(start, pipeline, folder_of, tmp_path):
    process = start(pipeline(folder_of(10)), "--save-state", tmp_path / "state.json")
    assert process.stdout.readline()
    process.stdout.close()
    assert process.wait(timeout=20) == 0
    assert process.stderr.read() == ""
    assert (tmp_path / "state.json").exists()


def test_a_full_disk_is_an_error(start, pipeline, folder_of):
    with Path("/dev/full").open("w") as full:
        process = start(pipeline(folder_of(10)), stdout=full)
    _, errors = process.communicate(timeout=20)
    done = subprocess.CompletedProcess([], process.returncode, "", errors)
    assert "No space left" in error_line(done, 1)
