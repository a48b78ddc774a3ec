"""Ranks get disjoint samples and equally many steps."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.cli.inputs import label_of
from tests.cli.outputs import dumped, error_line, indices, parse_lines
from tests.cli.processes import is_running, wait_for

EPOCHS = 3
MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root"]

needs_mpirun = pytest.mark.skipif(not shutil.which("mpirun"), reason="mpirun is not installed")


def deal(orders, batch, world, mode):
    """For each rank, the (epoch, step, rows) that these epochs' orders should give."""
    ranks = [[] for _ in range(world)]
    queue = []
    for epoch, order in enumerate(orders):
        queue = (queue if mode == "rollover" else []) + order
        step = 0
        while len(queue) >= batch * world or (queue and mode in ("keep", "pad")):
            size = batch * world
            if mode == "keep" and size < len(queue) < size + world and len(queue) >= 2 * world:
                size = -(-len(queue) // 2)
            taken, queue = queue[:size], queue[size:]
            for rank, batches in enumerate(ranks):
                share = -(-len(taken) // (world - rank))
                rows, taken = taken[:share], taken[share:]
                least = batch if mode == "pad" else 1
                batches.append((epoch, step, rows + [-1] * (least - len(rows))))
            step += 1
    return ranks


@pytest.mark.parametrize("mode", ["keep", "discard", "rollover", "pad"])
@pytest.mark.parametrize(
    ("count", "batch", "world"), [(10, 2, 4), (10, 3, 1), (63, 4, 3), (3, 1, 4)]
)
def test_last_batch_matches_a_naive_model(
    run, digests, pipeline, folder_of, mode, count, batch, world
):
    whole = pipeline(folder_of(count), batch_size=count, shuffle=True)
    orders = [line["index"] for line in digests(whole, "--epochs", EPOCHS)]
    file = pipeline(folder_of(count), batch_size=batch, shuffle=True, last_batch=mode)
    if mode == "discard" and count < batch * world:
        refusal = error_line(run(file, "--shard", f"0/{world}", check=False), 2)
        assert "3 samples do not fill a batch of 1 on every rank" in refusal
        return
    for rank, expected in enumerate(deal(orders, batch, world, mode)):
        lines = digests(file, "--epochs", EPOCHS, "--shard", f"{rank}/{world}")
        assert [(line["epoch"], line["step"], line["index"]) for line in lines] == expected


def test_padding_rows_are_zeros_with_an_ignored_label(digests, pipeline, folder_of, tmp_path):
    file = pipeline(folder_of(10), batch_size=4, last_batch="pad")
    assert indices(digests(file, "--dump", tmp_path)) == [*range(10), -1, -1]
    assert dumped(tmp_path, "label").tolist() == [label_of(i, 10) for i in range(10)] + [-100] * 2
    assert [row.any() for row in dumped(tmp_path, "image")] == [True] * 10 + [False] * 2


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": "1", "WORLD_SIZE": "3", "LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "3"},
        {"SLURM_PROCID": "1", "SLURM_NTASKS": "3", "SLURM_LOCALID": "1"},
        {"PMI_RANK": "1", "PMI_SIZE": "3", "MPI_LOCALRANKID": "1", "MPI_LOCALNRANKS": "3"},
    ],
    ids=["torchrun", "srun", "mpich"],
)
def test_the_environment_gives_the_shard(digests, pipeline, folder_of, variables):
    file = pipeline(folder_of(10), batch_size=2, shuffle=True)
    assert digests(file, "--shard", "env", env=variables) == digests(file, "--shard", "1/3")


def test_a_malformed_environment_is_named(run, folder_of):
    variables = {"RANK": "4", "WORLD_SIZE": "4"}
    done = run(folder_of(10), "--shard", "env", env=variables, check=False)
    assert "RANK=4" in error_line(done, 2)
    run(folder_of(10), "--shard", "0/2", env=variables)


@pytest.mark.parametrize(
    ("terminal", "task", "samples"),
    [(True, "sh -c '\"$@\"; :' sh", 10), (True, "", 5), (False, "sh -c '\"$@\"; :' sh", 5)],
    ids=["the shell", "a program in its place", "a step launched from it"],
)
def test_only_the_shell_of_srun_pty_is_the_whole_job(
    bin_folder, pipeline, folder_of, tmp_path, terminal, task, samples
):
    stepd = shutil.copy("/bin/sh", tmp_path / "slurmstepd")
    command = [stepd, "-c", f'{task} "$@"; :', "sh", bin_folder / "stoker", "run"]
    command += [pipeline(folder_of(10)), "--shard", "env", "--device", "cpu", "--digest"]
    variables = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PTY_PORT": "1"}
    near, far = os.openpty()
    with os.fdopen(near), os.fdopen(far):
        setsid = ["setsid", "--wait", *["--ctty"] * terminal]
        out = subprocess.check_output(
            [*setsid, *command], stdin=far, env=os.environ | variables, text=True, timeout=60
        )
    assert len(indices(parse_lines(out))) == samples


@needs_mpirun
@pytest.mark.parametrize("count", [63, 3])
def test_ranks_under_mpirun_share_out_the_samples(bin_folder, pipeline, folder_of, tmp_path, count):
    file = pipeline(folder_of(count), batch_size=5, shuffle=True)
    script = '"$0" run "$1" --shard env --device cpu --digest > "rank$OMPI_COMM_WORLD_RANK"'
    command = [*MPIRUN, "-n", "4", "sh", "-c", script, bin_folder / "stoker", file]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True, timeout=120)

    ranks = [parse_lines((tmp_path / f"rank{rank}").read_text()) for rank in range(4)]
    assert [len(lines) for lines in ranks] == [-(-count // 20)] * 4
    found = [index for lines in ranks for index in indices(lines) if index != -1]
    assert sorted(found) == list(range(count))


@needs_mpirun
@pytest.mark.parametrize("name", ["state.json", "state{rank}.json"])
def test_an_interrupted_mpirun_resumes_with_nothing_lost(
    bin_folder, digests, pipeline, folder_of, tmp_path, name
):
    file = pipeline(folder_of(63), batch_size=2, shuffle=True)
    endless = ["--epochs", str(10**9)]
    script = 'r=$OMPI_COMM_WORLD_RANK; echo $$ > pid$r; exec "$@" >> rank$r'
    command = [*MPIRUN, "-n", "2", "sh", "-c", script, "sh", bin_folder / "stoker", "run", file]
    command += [*endless, "--shard", "env", "--device", "cpu", "--digest"]
    logs = [tmp_path / f"rank{rank}" for rank in range(2)]

    def count(rank):
        return logs[rank].read_text().count("\n") if logs[rank].exists() else 0

    first = [*command, "--save-state", name]
    patient = os.environ | {"OMPI_MCA_odls_base_sigkill_timeout": "3"}  # From SIGTERM to SIGKILL.
    with subprocess.Popen(first, cwd=tmp_path, env=patient, stdin=subprocess.DEVNULL) as job:
        try:
            wait_for(lambda: count(0) and count(1), seconds=60)
            # Rank 0 falls behind and is interrupted. mpirun then ends rank 1, which saves last.
            pids = [int((tmp_path / f"pid{rank}").read_text()) for rank in range(2)]
            os.kill(pids[0], signal.SIGSTOP)
            wait_for(lambda: count(1) > count(0) + 20)
            os.kill(pids[0], signal.SIGTERM)
            os.kill(pids[0], signal.SIGCONT)
            job.wait(timeout=60)
        finally:
            job.terminate()
    wait_for(lambda: not any(map(is_running, pids)))

    before = [count(rank) for rank in range(2)]
    assert before[0] < before[1]
    places = before if "{rank}" in name else [before[0]] * 2
    for rank in range(2):
        saved = json.loads((tmp_path / name.format(rank=rank)).read_text())
        assert 16 * saved["epoch"] + saved["step"] == places[rank]
    resumed = [*command, "--resume", name, "--batches", "5"]
    subprocess.run(resumed, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True, timeout=120)
    for rank, log in enumerate(logs):
        calm = digests(file, *endless, "--shard", f"{rank}/2", "--batches", before[rank] + 5)
        assert parse_lines(log.read_text()) == calm[: before[rank]] + calm[places[rank] :][:5]
