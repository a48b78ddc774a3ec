"""The life of a dataset's Python workers: what they are given, and what happens when they fail."""

import importlib
import mmap
import multiprocessing
import os
import signal
import threading
import time
from multiprocessing import shared_memory
from pathlib import Path

import numpy as np
import pytest

from tests.cli.processes import wait_for
from tests.python.datasets.support import (
    assert_same,
    batches_of,
    data,
    loader_of,
    order_of,
    st,
    torch,
)
from tests.python.package import run_python
from tests.python.user_code.support import Made, first_time, misbehave


def test_each_epoch_sends_the_dataset_to_the_same_workers_unless_they_are_persistent():
    for persistent, expected in ((False, [0, 1, 2]), (True, [0, 0, 0])):
        dataset = [(0, "")]
        loader = loader_of(
            dataset,
            num_workers=5,
            persistent_workers=persistent,
            collate_fn=lambda rows: (rows[0][0], os.getpid()),
        )
        seen = []
        for epoch in range(3):
            dataset[0] = (epoch, "")
            seen += loader
        assert [value for value, _ in seen] == expected
        assert len({pid for _, pid in seen}) == loader.stats().workers == 1


def test_a_loop_outlives_its_loader_and_a_program_can_end_in_the_middle_of_one():
    batches = iter(loader_of(range(5), num_workers=1, persistent_workers=True))
    assert order_of(batches) == [0, 1, 2, 3, 4]
    script = (
        "import os; from stoker.torch import DataLoader\n"
        "loop = iter(DataLoader(range(9), num_workers=1, device='cpu',\n"
        "    collate_fn=lambda _: os.getpid()))\n"
        "print(next(loop))"
    )
    worker = Path(f"/proc/{int(run_python('-c', script).stdout)}/cmdline")
    wait_for(lambda: not worker.exists() or not worker.read_bytes())


def test_shared_memory_stays_shared_in_both_directions():
    block = shared_memory.SharedMemory(create=True, size=64)
    tensor, value = torch.zeros(4).share_memory_()[1:], multiprocessing.Value("i", 0)
    raw = np.frombuffer(multiprocessing.RawArray("d", 3))
    named = np.ndarray(2, np.int64, block.buf, 16)

    def make(_):
        with value.get_lock():
            value.value += 1
        tensor.share_memory_()[1] += 1
        return int(tensor[0]), int(raw[2]), int(named[1])

    loader = loader_of(Made(2, make), num_workers=1, persistent_workers=True, collate_fn=list)
    for epoch in range(3):
        tensor[0] = raw[2] = named[1] = epoch
        assert list(loader) == [[(epoch,) * 3]] * 2
    assert value.value == tensor[1] == 6
    named = None
    block.unlink()


def test_memory_that_only_a_fork_could_share_is_refused():
    array = np.frombuffer(mmap.mmap(-1, 8), np.uint8)
    with pytest.raises(st.Error, match="anonymous mmap"):
        list(loader_of(Made(2, lambda index: array[index]), num_workers=1))


def test_workers_get_their_info_the_settings_and_edited_modules(tmp_path, monkeypatch):
    png = pytest.importorskip("PIL.PngImagePlugin")
    monkeypatch.setattr(png, "MAX_TEXT_CHUNK", 123)
    monkeypatch.setenv("STOKER_TEST_VARIABLE", "set later")
    monkeypatch.setitem(data._utils.collate.default_collate_fn_map, range, lambda *_, **__: "range")

    def init(number):
        info = data.get_worker_info()
        info.dataset[number] = (
            [info.id, info.num_workers, info.seed - torch.initial_seed(), png.MAX_TEXT_CHUNK],
            os.environ["STOKER_TEST_VARIABLE"],
            range(1),
        )

    batches = batches_of([None, None], num_workers=2, worker_init_fn=init)
    for number, (numbers, *rest) in enumerate(batches):
        assert (order_of(numbers), rest) == ([number, 2, 0, 123], [("set later",), "range"])

    monkeypatch.syspath_prepend(tmp_path)
    for answer in (1, 22):
        (tmp_path / "edited.py").write_text(f"def make(i):\n    return {answer}\n")
        module = importlib.reload(importlib.import_module("edited"))
        assert order_of(batches_of(Made(1, module.make), num_workers=1)) == [answer]


@pytest.mark.parametrize("workers", [0, 1])
def test_an_exception_has_its_own_type_and_the_loop_can_go_on(workers):
    class OddError(LookupError):
        def __init__(self, number, why):
            super().__init__(f"{number} is {why}")
            self.number = number

    def make(i):
        if i == 1:
            raise OddError(i, "odd")
        if i == 2:
            raise ValueError(threading.Lock())
        return os.stat("/no such file") if i == 3 else i

    batches = iter(loader_of(Made(5, make), num_workers=workers))
    assert next(batches) == 0
    with pytest.raises(OddError, match=r"^1 is odd$") as odd:
        next(batches)
    assert odd.value.number == 1
    assert workers == 0 or 'raise OddError(i, "odd")' in str(odd.value.__cause__)
    with pytest.raises(ValueError, match="lock"):
        next(batches)
    with pytest.raises(FileNotFoundError) as missing:
        next(batches)
    assert missing.value.filename == "/no such file"
    assert order_of(batches) == [4]


def test_what_keeps_a_worker_from_its_job_is_raised():
    with pytest.raises(ZeroDivisionError):
        batches_of(range(2), num_workers=1, worker_init_fn=lambda number: 1 / number)
    with pytest.raises(st.PipelineError, match=r"cannot be pickled.*num_workers to 0"):
        batches_of([threading.Lock()], num_workers=1)


def test_a_killed_worker_is_replaced_with_no_byte_changed(tmp_path):
    def make(i):
        if i == 9 and first_time(tmp_path / "killed"):
            misbehave("SIGKILL")
        return torch.rand(40_000)

    loader = loader_of(Made(16, make), 2, True, seed=1, num_workers=2)
    assert_same(list(loader), batches_of(Made(16, make), 2, True, seed=1))
    assert loader.stats().worker_restarts == 1


def test_a_sample_that_keeps_hanging_fails_its_batch():
    dataset = Made(4, lambda i: misbehave("hang") if i == 3 else i)
    batches = iter(loader_of(dataset, 2, num_workers=1, timeout=0.5))
    assert next(batches).tolist() == [0, 1]
    with pytest.raises(st.WorkerError, match=r"timed out after 0.5 seconds at row 1 of .*\[2, 3\]"):
        next(batches)


def test_ctrl_c_loses_no_batch_and_two_loops_can_run_at_once(tmp_path):
    parent = os.getpid()

    def make(i):
        if i == 1 and first_time(tmp_path / "sent"):
            while not (tmp_path / "waiting").exists():
                time.sleep(0.01)
            os.kill(parent, signal.SIGINT)
            while not (tmp_path / "caught").exists():
                time.sleep(0.01)
        return i

    def interrupt():
        if seen:
            (tmp_path / "waiting").touch()

    seen = []
    loader = loader_of(Made(4, make), num_workers=1, interrupt=interrupt)
    batches = iter(loader)
    with pytest.raises(KeyboardInterrupt):
        seen.extend(batches)
    (tmp_path / "caught").touch()
    assert order_of([*seen, *batches]) == [0, 1, 2, 3]
    assert [(int(a), int(b)) for a, b in zip(loader, loader, strict=True)] == [
        (i, i) for i in range(4)
    ]


def test_long_requests_and_many_of_them_do_not_block():
    sampler = [list(range(size)) for size in [9_000] * 40 + [100_000]]
    loader = loader_of(
        range(10**5), batch_sampler=sampler, collate_fn=len, num_workers=1, prefetch=50
    )
    assert list(loader) == list(map(len, sampler))


def test_no_more_workers_start_than_fit_in_memory(tmp_path, monkeypatch, capfd):
    from stoker._dataset import reserve

    files = {
        "proc/meminfo": "MemTotal: 9000000 kB\nMemAvailable: 8000000 kB\n",
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/memory.max": f"{3 << 30}\n",
        "sys/fs/cgroup/job/memory.stat": f"anon {2 << 30}\nfile {1 << 30}\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert reserve._free_bytes(tmp_path) == 1 << 30
    monkeypatch.setattr(reserve, "_free_bytes", lambda: 0)
    with loader_of(range(64), num_workers=64, collate_fn=lambda _: os.getpid()) as loader:
        workers = set(loader)
    assert f"memory for only {len(workers)} of the 64 workers" in capfd.readouterr().err
    assert not any(os.path.exists(f"/proc/{pid}") for pid in workers)
    with pytest.raises(st.Error, match="closed"):
        iter(loader)
