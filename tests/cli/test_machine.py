"""Tight limits, GPUs that are not there, and `stoker doctor`."""

import json
import os
import re
import resource
import shutil
import subprocess

import pytest

from tests.cli.outputs import error_line, parse_lines


@pytest.fixture(scope="module")
def doctor(stoker):
    return json.loads(stoker("doctor", "--json").stdout)


def test_256_open_files_are_enough(digests, pipeline, folder_of):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    file = pipeline(folder_of(257), batch_size=32)
    flags = ["--workers", 32, "--epochs", 2]
    assert digests(file, *flags, preexec_fn=limit) == digests(file, "--epochs", 2)


def test_a_64_mb_dev_shm_is_enough(bin_folder, digests, folder_of):
    script = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"'
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.run([*confined, "true"]).returncode != 0:
        pytest.skip("a mount namespace is not allowed here")
    flags = ["--digest", "--device", "cpu", "--workers", "8", "--memory", "256MiB"]
    command = [*confined, bin_folder / "stoker", "run", folder_of(65), *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120)
    assert parse_lines(done.stdout) == digests(folder_of(65))


def test_more_memory_than_there_is_is_refused_with_the_numbers(run, folder_of):
    line = error_line(run(folder_of(10), "--memory", "900TiB", check=False), 2)
    assert "memory" in line
    assert len(re.findall(r"[\d.]+ [MGT]iB", line)) >= 2, line


def test_ranks_on_one_machine_share_its_memory(run, folder_of, doctor):
    ranks = {"RANK": "0", "WORLD_SIZE": "8", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "8"}
    flags = ["--memory", (doctor["memory_limit_bytes"] or doctor["memory_bytes"]) // 4]
    run(folder_of(10), *flags)
    done = run(folder_of(10), *flags, "--shard", "env", env=ranks, check=False)
    assert "each of 8 ranks" in error_line(done, 2)


def test_default_workers_follow_affinity(stoker, pipeline, folder_of):
    def one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    done = stoker("run", pipeline(folder_of(10)), "--device", "cpu", preexec_fn=one_core)
    assert "with 1 worker\n" in done.stdout


def test_the_worker_program_holds_no_cuda(bin_folder):
    worker = bin_folder / "stoker-worker"
    libraries = subprocess.run(["ldd", worker], capture_output=True, text=True, check=True).stdout
    names = [line.split()[0] for line in libraries.splitlines()]
    assert "libc.so.6" in names
    assert [name for name in names if re.search("cuda|libnv|stoker", name)] == []
    symbols = rb"\b_*cuda[A-Z]\w+|\bcu(?:Init|Ctx|Device|Mem|GetProc)\w*|libcuda|\.nv_fatbin"
    assert re.findall(symbols, worker.read_bytes()) == []


def test_cuda_with_no_visible_gpu_is_an_error(run, folder_of):
    done = run(folder_of(10), "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}, check=False)
    assert "cuda" in error_line(done, 1).lower()


def test_a_hidden_gpu_is_blamed_on_the_variable(run, folder_of, gpu):
    done = run(folder_of(10), "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}, check=False)
    assert "CUDA_VISIBLE_DEVICES" in error_line(done, 1)


def test_a_gpu_chosen_by_uuid_is_the_only_one(run, folder_of, gpu, doctor):
    chosen = doctor["gpus"][-1]
    only = {"CUDA_VISIBLE_DEVICES": chosen["uuid"]}
    assert " on cuda:0 " in run(folder_of(10), "--device", "cuda", env=only).stdout
    line = error_line(run(folder_of(10), "--device", "cuda:1", env=only, check=False), 1)
    assert "cuda:1" in line
    assert chosen["name"] in line


@pytest.mark.parametrize("count", [1, 2])
def test_reordered_gpus_are_numbered_in_that_order(stoker, run, folder_of, gpu, doctor, count):
    if len(doctor["gpus"]) < count:
        pytest.skip(f"this needs {count} GPUs")
    uuids = [each["uuid"] for each in reversed(doctor["gpus"])][:count]
    order = {"CUDA_VISIBLE_DEVICES": ",".join(uuids)}
    seen = json.loads(stoker("doctor", "--json", env=order).stdout)["gpus"]
    assert [(each["index"], each["uuid"]) for each in seen] == list(enumerate(uuids))
    last = f"cuda:{count - 1}"
    assert f" on {last} " in run(folder_of(10), "--device", last, env=order).stdout
    line = error_line(run(folder_of(10), "--device", f"cuda:{count}", env=order, check=False), 1)
    assert re.findall(r"cuda:\d+ \(.*?, (\S+)\)", line) == uuids


def test_too_little_gpu_memory_names_the_option(run, folder_of, gpu):
    done = run(folder_of(10), "--device", "cuda", "--gpu-memory", "1MiB", check=False)
    assert "gpu_memory" in error_line(done, 2)


def test_doctor_describes_this_machine(stoker, doctor, bin_folder):
    assert stoker("--version").stdout.split() == ["stoker", doctor["version"]]
    assert doctor["cores"] == len(os.sched_getaffinity(0))
    assert doctor["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert {"JPEG", "PNG"} <= {codec.split()[0] for codec in doctor["codecs"]}
    assert (bin_folder / "stoker-worker").samefile(doctor["worker_program"])
    assert doctor["worker_problem"] is None
    assert bool(doctor["gpus"]) != bool(doctor["no_gpu_reason"])


def test_doctor_tries_the_worker_and_tidies_up(stoker, tmp_path):
    variables = {"CUDA_VISIBLE_DEVICES": "", "TMPDIR": str(tmp_path)}
    assert "starts and decodes" in stoker("doctor", env=variables).stdout
    broken = stoker("doctor", env=variables | {"STOKER_WORKER": "/bin/false"}, check=False)
    assert broken.returncode == 1
    assert re.search("FAILED: .*/bin/false", broken.stdout)
    assert list(tmp_path.iterdir()) == []
