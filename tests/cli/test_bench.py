"""`stoker bench`."""

import json
import resource

import pytest

from tests.cli.outputs import error_line


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def test_the_figures_agree_with_each_other(stoker, pipeline, folder_of, device):
    file = pipeline(folder_of(64), batch_size=16)
    before = children_cpu_seconds()
    done = stoker("bench", file, "--json", "--seconds", 0.5, "--workers", 2, "--device", device)
    cpu_seconds = children_cpu_seconds() - before
    result = json.loads(done.stdout)

    assert result["seconds"] >= 0.5
    assert result["samples"] == 16 * result["batches"] > 0
    assert result["samples_per_second"] == pytest.approx(result["samples"] / result["seconds"])
    assert result["worker_cpu_seconds"] > 0
    measured_cpu_seconds = result["cpu_seconds_per_sample"] * result["samples"]
    assert result["worker_cpu_seconds"] < measured_cpu_seconds < cpu_seconds
    assert abs(result["epochs_begun"] - result["batches"] / 4) < 1
    assert 0 <= result["median_wait_seconds"] <= result["longest_wait_seconds"] < result["seconds"]
    assert 0 <= result["median_epoch_start_wait_seconds"] <= result["longest_wait_seconds"]
    assert 0 <= result["device_ready_seconds"] < result["first_batch_seconds"]
    assert (result["workers"], result["device"].split(":")[0]) == (2, device)
    assert 0 < result["ring_bytes"] <= 2 * 32 * 2**20
    on_gpu = [result["transfer"] != "host", result["gpu_bytes"] > 0]
    assert [*on_gpu, result["gpu_seconds_per_batch"] > 0] == [device == "cuda"] * 3


def test_it_runs_through_epochs_that_rollover_leaves_empty(stoker, pipeline, folder_of):
    file = pipeline(folder_of(3), batch_size=8, last_batch="rollover")
    done = stoker("bench", file, "--seconds", 0.05, "--workers", 0, "--device", "cpu")
    assert done.stdout.splitlines()[-1].startswith("Limited by ")


@pytest.mark.parametrize("command", ["bench", "preview"])
def test_a_pipeline_without_a_batch_is_an_error(stoker, pipeline, folder_of, tmp_path, command):
    file = pipeline(folder_of(3), batch_size=8, last_batch="discard")
    done = stoker(command, file, "--device", "cpu", check=False, timeout=30, cwd=tmp_path)
    assert "last_batch" in error_line(done, 2)
