"""Runs the real programs, from the folder that STOKER_BIN names."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from bench.harness import detection
from bench.harness.machine import describe_machine
from bench.harness.plan import Setup

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def programs() -> Path:
    if "STOKER_BIN" not in os.environ:
        pytest.skip("STOKER_BIN does not name the folder of built programs")
    return Path(os.environ["STOKER_BIN"]).resolve()


@pytest.fixture
def photos(tmp_path: Path) -> Path:
    for number, mode in enumerate(["RGB", "RGB", "L", "RGB"]):
        path = tmp_path / "photos" / f"class{number % 2}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.effect_noise((90 + 7 * number, 64), 40).convert(mode).save(path)
    return tmp_path / "photos"


def run_harness(
    photos: Path, programs: Path, only: str, workers: str = "1,2"
) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "bench.harness", str(photos), "--bin", str(programs)]
    command += ["--out", str(photos.parent / "out"), "--scratch", str(photos.parent / "scratch")]
    command += ["--workers", workers, "--seconds", "0.2", "--repeats", "1", "--files", "600"]
    return subprocess.run([*command, "--only", only], cwd=ROOT, capture_output=True, text=True)


def test_one_command_writes_the_table_the_json_and_the_chart(
    photos: Path, programs: Path, tmp_path: Path
) -> None:
    pytest.importorskip("matplotlib")
    names = {"stoker-gpu", "stoker-cpu", "libjpeg", "link"}
    finished = run_harness(photos, programs, ",".join(names))

    assert finished.returncode == 0, finished.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    measured = {(run["contender"], run["workers"]) for run in results["runs"]}
    assert measured >= {(name, n) for name in ("stoker-cpu", "libjpeg") for n in (1, 2)}
    assert {name for name, _ in measured} | set(results["skipped"]) == names
    assert results["dataset"]["files"] == 600
    assert "Stoker" in results["machine"]["versions"]
    assert (tmp_path / "out/results.md").read_text() == finished.stdout
    assert (tmp_path / "out/chart.png").read_bytes().startswith(b"\x89PNG")
    assert not list((tmp_path / "scratch").iterdir())


def test_every_format_loads(photos: Path, programs: Path, tmp_path: Path) -> None:
    names = {f"stoker-{name}" for name in ("tar", "recordio", "tfrecord", "npy", "cifar", "tokens")}
    finished = run_harness(photos, programs, ",".join(names), workers="2")
    assert finished.returncode == 0, finished.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert {run["contender"] for run in results["runs"]} == names


def test_packing_is_measured_in_tokens(photos: Path, programs: Path, tmp_path: Path) -> None:
    finished = run_harness(photos, programs, "packing", workers="1")
    assert finished.returncode == 0, finished.stderr
    runs = json.loads((tmp_path / "out/results.json").read_text())["runs"]
    (run,) = (run for run in runs if run["contender"] == "stoker-packed-best-fit-cpu")
    rows = 1 / run["output"]["cpu_seconds_per_sample"]
    assert run["value"] == pytest.approx(4096 * rows, rel=0.01)


@pytest.mark.usefixtures("arrow")
def test_parquet_loads(photos: Path, programs: Path, tmp_path: Path) -> None:
    finished = run_harness(photos, programs, "stoker-parquet", workers="2")
    assert finished.returncode == 0, finished.stderr
    (run,) = json.loads((tmp_path / "out/results.json").read_text())["runs"]
    assert run["contender"] == "stoker-parquet"


def test_a_cold_cache_is_measured_beside_the_disk(photos: Path, programs: Path) -> None:
    finished = run_harness(photos, programs, "cold", workers="2")
    assert finished.returncode == 0, finished.stderr
    if "Skipped disk" in finished.stdout:
        pytest.skip("the temporary folder is not on a disk")
    assert finished.stdout.count("MB/s") == 2


def test_a_missing_program_fails_the_run(photos: Path, tmp_path: Path) -> None:
    finished = run_harness(photos, tmp_path / "nothing", "stoker-gpu")
    assert finished.returncode == 1
    assert "Failed stoker-gpu" in finished.stdout


def test_the_ceiling_counts_and_skips_what_libjpeg_cannot_decode(
    photos: Path, programs: Path
) -> None:
    Image.new("RGB", (40, 30)).save(photos / "class0/drawing.png")
    Image.new("CMYK", (40, 30)).save(photos / "class0/print.jpg")
    (photos / "class1/empty.jpg").touch()
    command = [str(programs / "stoker-yardstick-libjpeg"), str(photos), "0.1", "2"]
    result = json.loads(subprocess.check_output(command))
    assert (result["files"], result["skipped_files"]) == (7, 3)
    assert result["samples_per_second"] > 0


def test_the_ceiling_of_a_delayed_server(photos: Path, programs: Path) -> None:
    finished = run_harness(photos, programs, "server")
    assert finished.returncode == 0, finished.stderr
    if "Skipped server" in finished.stdout:
        pytest.skip("no minio")
    (run,) = json.loads((photos.parent / "out/results.json").read_text())["runs"]
    assert 0 < run["value"] < 600 / 0.03


def test_the_detection_recipes_load(photos: Path, programs: Path, tmp_path: Path) -> None:
    setup = Setup(photos, programs, tmp_path, 0.2, describe_machine(programs / "stoker"))
    for recipe, field in [("multiscale", "boxes"), ("lsj", "boxes"), ("aspect", "image")]:
        pipeline = detection.pipeline_of(recipe, setup) | {"batch_size": 2}
        (tmp_path / "pipeline.json").write_text(json.dumps(pipeline))
        command = [programs / "stoker", "run", tmp_path / "pipeline.json", "--device", "cpu"]
        command += ["--workers", "1", "--batches", "1", "--dump", tmp_path / recipe]
        subprocess.run(command, check=True)
        assert list((tmp_path / recipe).glob(f"*.{field}.npy"))
