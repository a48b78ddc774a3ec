"""`--save-state` and `--resume`."""

import json
import shutil

import pytest

from tests.cli.inputs import DECODE, make_folder, name_of
from tests.cli.outputs import error_line, indices, parse_lines


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.json"


@pytest.mark.parametrize("mode", ["keep", "discard", "rollover", "pad"])
def test_resuming_at_every_step_gives_the_same_stream(digests, pipeline, folder_of, state, mode):
    file = pipeline(folder_of(10), batch_size=2, shuffle=True, last_batch=mode)
    flags = ["--epochs", 3, "--shard", "1/2"]
    expected = digests(file, *flags)
    assert digests(file, *flags, "--batches", 0, "--save-state", state) == []
    flags += ["--resume", state, "--save-state", state, "--batches", 1]
    for step, line in enumerate(expected):
        assert digests(file, *flags, "--workers", step % 3) == [line]
    assert digests(file, *flags) == []


def test_a_state_from_the_cpu_resumes_on_any_device(digests, pipeline, folder_of, state, device):
    file = pipeline(folder_of(63), batch_size=8, shuffle=True)
    first = digests(file, "--batches", 3, "--save-state", state)
    rest = digests(file, "--epochs", 2, "--resume", state, "--workers", 3, "--device", device)
    assert first + rest == digests(file, "--epochs", 2)


@pytest.mark.parametrize(("batch", "world"), [(7, 1), (4, 3), (1, 2)])
def test_other_batch_and_world_sizes_bring_the_rest_once(
    digests, pipeline, folder_of, state, batch, world
):
    before = pipeline(folder_of(63), batch_size=4, shuffle=True)
    seen, states = [], set()
    for rank in range(2):
        flags = ["--shard", f"{rank}/2", "--batches", 3, "--save-state", state]
        seen += indices(digests(before, *flags))
        states.add(state.read_text())
    assert len(states) == 1

    after = pipeline(folder_of(63), batch_size=batch, shuffle=True)
    for rank in range(world):
        seen += indices(digests(after, "--shard", f"{rank}/{world}", "--resume", state))
    assert sorted(index for index in seen if index != -1) == list(range(63))


def launched(rank):
    return {"RANK": str(rank), "WORLD_SIZE": "2", "LOCAL_RANK": str(rank)}


def step_in(state):
    return json.loads(state.read_text())["step"]


@pytest.mark.parametrize("steps", [(2, 5), (5, 2)])
def test_a_shared_file_gets_the_earliest_place(run, pipeline, folder_of, state, steps):
    file = pipeline(folder_of(63), batch_size=2)
    for rank in range(2):
        run(file, "--shard", f"{rank}/2", "--batches", steps[rank], "--save-state", state)
    assert step_in(state) == 2
    for rank in range(2):
        done = run(file, "--shard", f"{rank}/2", "--resume", state, "--batches", 0)
        assert ("goes back from step 5" in done.stderr) == (steps[rank] == 5)
    for rank in range(2):
        run(file, "--shard", f"{rank}/2", "--batches", 7, "--save-state", state)
    assert step_in(state) == 7


def test_a_rank_that_is_killed_holds_a_shared_file_back(run, start, pipeline, folder_of, state):
    file = pipeline(folder_of(63), batch_size=2)
    run(file, "--shard", "1/2", "--batches", 9, "--save-state", state)
    killed = start(file, "--shard", "1/2", "--save-state", state)
    killed.stdout.readline()
    killed.kill()
    killed.wait()
    run(file, "--shard", "0/2", "--batches", 3, "--save-state", state)
    assert step_in(state) == 0


def test_a_launched_rank_that_has_not_begun_holds_it_back(run, pipeline, folder_of, state):
    flags = [pipeline(folder_of(63), batch_size=2), "--shard", "env", "--save-state", state]
    run(*flags, "--batches", 9, env=launched(0))
    assert step_in(state) == 0
    run(*flags, "--batches", 9, env=launched(1))
    assert step_in(state) == 9

    failed = run(*flags, env=launched(1) | {"STOKER_WORKER": "/bin/false"}, check=False)
    assert failed.returncode == 1
    run(*flags, "--batches", 3, env=launched(0))
    assert step_in(state) == 0


def test_each_rank_can_have_files_of_its_own(run, digests, pipeline, folder_of, tmp_path):
    file = pipeline(folder_of(63), batch_size=4)
    states = tmp_path / "state{rank}.json"
    for rank in range(2):
        flags = ["--batches", 2 + rank, "--save-state", states, "--dump", tmp_path / "dump{rank}"]
        run(file, "--shard", f"{rank}/2", *flags)
        assert len(list(tmp_path.glob(f"dump{rank}/*.label.npy"))) == 2 + rank
    for rank in range(2):
        shard = ["--shard", f"{rank}/2"]
        assert digests(file, *shard, "--resume", states) == digests(file, *shard)[2 + rank :]
    assert "state1.json" in error_line(run(file, "--resume", states, check=False), 2)


def test_moved_data_and_other_ops_resume(digests, pipeline, folder_of, state, tmp_path):
    keys = {"batch_size": 2, "shuffle": True}
    digests(pipeline(folder_of(10), **keys), "--batches", 2, "--save-state", state)
    moved = pipeline(shutil.copytree(folder_of(10), tmp_path / "moved"), [DECODE], **keys)
    assert digests(moved, "--resume", state) == digests(moved)[2:]


def test_a_far_epoch_resumes_at_once(digests, pipeline, folder_of, state):
    file = pipeline(folder_of(10), batch_size=10, shuffle=True)
    digests(file, "--save-state", state)
    state.write_text(json.dumps(json.loads(state.read_text()) | {"epoch": 10**9}))
    (line,) = digests(file, "--resume", state, "--epochs", 10**9 + 1, timeout=20)
    assert (line["epoch"], sorted(line["index"])) == (10**9, list(range(10)))


def test_a_finished_run_says_how_to_go_on(run, pipeline, folder_of, state):
    file = pipeline(folder_of(10))
    run(file, "--save-state", state)
    assert "--epochs" in run(file, "--resume", state).stderr


def test_a_failed_run_saves_the_last_good_batch(run, digests, pipeline, state, tmp_path):
    folder = make_folder(tmp_path / "images", 10)
    file = pipeline(folder, batch_size=2)
    expected = digests(file)
    (folder / name_of(7, 10)).write_bytes(b"")
    failed = run(file, "--digest", "--save-state", state, check=False)
    assert failed.returncode == 1
    make_folder(folder, 10)
    # The repaired file is other content, so the state is refused until that is said to be meant.
    assert "content" in error_line(run(file, "--resume", state, check=False), 2)
    state.write_text(json.dumps(json.loads(state.read_text()) | {"content": ""}))
    assert parse_lines(failed.stdout) + digests(file, "--resume", state) == expected


def test_a_batch_that_could_not_be_dumped_comes_again(run, pipeline, folder_of, state, tmp_path):
    (tmp_path / "000002.label.npy").mkdir()
    done = run(pipeline(folder_of(10)), "--dump", tmp_path, "--save-state", state, check=False)
    assert "000002.label.npy" in error_line(done, 1)
    assert json.loads(state.read_text())["step"] == 2


def test_a_state_from_another_stream_is_refused(run, pipeline, folder_of, state, tmp_path):
    run(pipeline(folder_of(10), shuffle=True, seed=1), "--batches", 2, "--save-state", state)
    saved = state.read_text()
    renamed = shutil.copytree(folder_of(10), tmp_path / "renamed")
    (renamed / name_of(9, 10)).rename(renamed / "class2" / "other.png")
    for named, file in {
        "seed": pipeline(folder_of(10), shuffle=True, seed=2),
        "shuffle": pipeline(folder_of(10), shuffle=False, seed=1),
        "63": pipeline(folder_of(63), shuffle=True, seed=1),
        "data": pipeline(renamed, shuffle=True, seed=1),
    }.items():
        done = run(file, "--resume", state, "--save-state", state, check=False)
        assert named in error_line(done, 2).replace(str(state), "")
        assert state.read_text() == saved


@pytest.mark.parametrize(
    "change", [{"version": 99}, {"epoch": -1}, {"step": -1}, {"position": 11}, {"position": "2"}]
)
def test_a_spoiled_state_is_refused(run, pipeline, folder_of, state, change):
    file = pipeline(folder_of(10))
    run(file, "--batches", 2, "--save-state", state)
    state.write_text(json.dumps(json.loads(state.read_text()) | change))
    (key,) = change
    assert key in error_line(run(file, "--resume", state, check=False), 2)
