"""A mistake gets one line that names the flag, the key or the file."""

import re

import pytest

from tests.cli.inputs import DECODE, encode, noise, write_files
from tests.cli.outputs import error_line


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ([], "run, bench"),
        (["rnu", "."], '"rnu"'),
        (["run"], "PIPELINE"),
        (["run", ".", "--wrokers", "2"], "--wrokers"),
        (["run", ".", "--workers"], "--workers"),
        (["run", ".", "--workers", "-1"], "--workers"),
        (["run", ".", "--workers", "2.5"], "--workers"),
        (["run", ".", "--workers", "4294967297"], "--workers"),
        (["run", ".", "--device", "gpu"], "cuda:N"),
        (["run", ".", "--shard", "4/4"], "--shard"),
        (["run", ".", "--shard", "1"], "--shard"),
        (["run", ".", "--memory", "512XB"], "512MiB"),
        (["run", ".", "--gpu-memory", "-1"], "--gpu-memory"),
        (["run", ".", "--timeout", "nan"], "--timeout"),
        (["run", ".", "--resume", ""], "--resume"),
        (["bench", ".", "--seconds", "0"], "--seconds"),
        (["bench", ".", "--digest"], "--digest"),
        (["run", "nowhere"], "nowhere"),
        (["run", ".", "--resume", "absent.json"], "absent.json"),
        (["run", ".", "--save-state", "absent/state.json"], "absent/state.json"),
        (["run", ".", "--save-state", "."], "--save-state"),
        (["run", ".", "--dump", "/dev/null/dump"], "--dump"),
        (["preview", ".", "-o", "absent/sheet.png"], "absent/sheet.png"),
    ],
)
def test_a_wrong_command_line(stoker, tmp_path, words, named):
    done = stoker(*words, check=False, cwd=tmp_path)
    assert named in error_line(done, 2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_help_and_version_are_results(stoker):
    assert re.fullmatch(r"stoker \d+\.\d+\.\d+\n", stoker("--version").stdout)
    assert "doctor" in stoker("--help").stdout
    assert "--save-state FILE" in stoker("run", "--help").stdout


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"batch_sise": 4}, ["batch_sise", "batch_size"]),
        ({"batch_size": 0}, ["batch_size"]),
        ({"batch_size": "four"}, ["batch_size", "four"]),
        ({"last_batch": "drop"}, ["last_batch", "discard"]),
        ({"fields": {}}, ["fields"]),
        ({"fields": {"lable": {}}}, ["lable", "label"]),
        ({"source": {"type": "imagefolder"}}, ["imagefolder", "image_folder"]),
        ({"ops": [DECODE, {"op": "resise", "size": 8}]}, ["ops[1]", "resise", "resize"]),
        ({"ops": [DECODE, {"op": "resize"}]}, ["ops[1]", "size"]),
        ({"ops": [DECODE, {"op": "resize", "size": -8}]}, ["ops[1]", "size"]),
        ({"ops": [DECODE, {"op": "random_flip", "p": 2}]}, ["ops[1]", "p"]),
        ({"ops": [DECODE, {"op": "normalize", "std": 0}]}, ["ops[1]", "std"]),
        (
            {"ops": [DECODE, {"op": "normalize", "mean": [102, 51, 25.5], "std": 51}]},
            ["ops[1]", "0 to 255", "mean [0.4, 0.2, 0.1] and std 0.2"],
        ),
        ({"ops": [DECODE, {"op": "normalize", "mean": 0, "std": 255}]}, ["write std 1"]),
        ({"ops": [{"op": "resize", "size": 8}]}, ["ops[0]", "decode_image"]),
    ],
)
def test_a_wrong_pipeline(run, pipeline, folder_of, keys, named):
    line = error_line(run(pipeline(folder_of(10), **keys), check=False), 2)
    assert [word for word in named if word not in line] == [], line


def test_a_pipeline_that_is_not_json(run, tmp_path):
    (tmp_path / "broken.json").write_text('{\n"batch_size": 4\n"seed": 1}')
    line = error_line(run(tmp_path / "broken.json", check=False), 2)
    assert "broken.json" in line
    assert "line 3" in line


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("name", ["missing", "empty"])
def test_a_folder_without_images(run, pipeline, tmp_path, name, workers):
    (tmp_path / "empty" / "class").mkdir(parents=True)
    done = run(pipeline(tmp_path / name), "--workers", workers, check=False)
    assert str(tmp_path / name) in error_line(done, 2)


def test_unequal_sizes_without_a_resize(run, pipeline, tmp_path, device):
    files = {"a/even.png": encode(noise(0)), "a/odd.png": encode(noise(1, 33, 25))}
    file = pipeline(write_files(tmp_path / "images", files), [DECODE], batch_size=2)
    line = error_line(run(file, "--device", device, check=False), 1)
    assert "odd.png" in line
    assert "resize" in line


def test_a_worker_program_that_cannot_start(run, folder_of, tmp_path):
    done = run(folder_of(10), env={"STOKER_WORKER": str(tmp_path / "absent")}, check=False)
    assert str(tmp_path / "absent") in error_line(done, 1)
    done = run(folder_of(10), env={"STOKER_WORKER": "/bin/false"}, check=False, timeout=30)
    assert "/bin/false" in error_line(done, 1)
