"""What a loop shares with the rest of the program: generators, modules, signals and subclasses."""

import importlib
import json
import signal
import threading
import time

import numpy as np
import pytest

from tests.cli.processes import wait_for
from tests.python.datasets.support import assert_same, batches_of, loader_of, order_of, st, torch
from tests.python.package import run_python
from tests.python.user_code.support import Made


def drawing_from(rng):
    return Made(4, lambda _: int(rng.integers(1 << 60)))


class Holding:
    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        return iter(range(len(self.dataset)))


def test_held_generators_do_not_repeat_in_new_loaders_or_in_two_loops():
    rng = np.random.default_rng(0)
    one, other = drawing_from(rng), drawing_from(rng)
    draws = [*batches_of(one), *batches_of(one)]
    for _ in range(2):
        draws += batches_of(one, sampler=Holding(one))
    loader = loader_of(one)
    for pair in ((loader, loader), (loader_of(one), loader_of(other))):
        draws += [batch for both in zip(*pair, strict=True) for batch in both]
    assert len(set(order_of(draws))) == 32


def test_a_run_resumes_with_a_generator_that_two_datasets_share():
    def make():
        rng = np.random.default_rng(0)
        return loader_of(drawing_from(rng)), loader_of(drawing_from(rng))

    train, test = make()
    _ = *train, *test
    batches = iter(train)
    next(batches)
    states = json.loads(json.dumps([train.state_dict(), test.state_dict()]))
    expected = [*batches, *test, *train, *train]
    train, test = make()
    train.load_state_dict(states[0])
    test.load_state_dict(states[1])
    assert_same([*train, *test, *train, *train], expected)


def test_a_loop_on_another_thread_leaves_the_global_generators_alone():
    inside, drawn = threading.Event(), threading.Event()
    batches = iter(loader_of(Made(1, lambda _: (inside.set(), drawn.wait())[1])))
    expected = torch.rand(2, generator=torch.Generator().manual_seed(0))
    torch.manual_seed(0)
    thread = threading.Thread(target=list, args=(batches,))
    thread.start()
    inside.wait()
    first = torch.rand(())
    drawn.set()
    thread.join()
    assert_same(torch.stack([first, torch.rand(())]), expected)


@pytest.mark.parametrize("deferred", [True, False])
@pytest.mark.parametrize(
    "step",
    ["order.SamplerOrder.draw", "process.Reply._make", "pool.Pool._unpack", "loop.Loop._hand_out"],
)
def test_an_interrupted_loop_goes_on_whole_or_raises(step, deferred, monkeypatch):
    module, kind, name = step.split(".")
    owner = getattr(importlib.import_module(f"stoker._dataset.{module}"), kind)
    original = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.undo()
        result = original(*arguments)
        if not deferred:  # As the handler of another signal may.
            raise KeyboardInterrupt
        signal.raise_signal(signal.SIGINT)
        return result

    handler, seen = signal.getsignal(signal.SIGINT), []
    batches = iter(loader_of(range(9), num_workers=int(module in ("process", "pool")), timeout=5))
    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        seen.extend(batches)
    assert signal.getsignal(signal.SIGINT) is handler
    if deferred or module == "process":
        assert order_of([*seen, *batches]) == list(range(9))
    else:
        for _ in range(2):
            with pytest.raises(st.Error, match="cannot go on"):
                next(batches)


MODULE = """
import functools, os, pathlib
MODE = "plain"
class Settings:
    sizes = [1]
def init(_):
    global MODE
    MODE = "left over"
@functools.cache
def label():
    return pathlib.Path(__file__).with_name("label").read_text()
def make(_):
    return MODE, Settings.sizes, label(), os.getpid()
"""


def test_each_job_has_the_users_modules_as_they_are_in_the_main_process(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_settings.py").write_text(MODULE)
    module, workers = importlib.import_module("own_settings"), set()

    def load(label, **keywords):
        (tmp_path / "label").write_text(label)
        ((*values, pid),) = batches_of(Made(1, module.make), None, num_workers=1, **keywords)
        workers.add(pid)
        return values

    assert load("a", worker_init_fn=module.init) == ["left over", [1], "a"]
    assert load("b") == ["plain", [1], "b"]
    module.MODE = "set"
    module.Settings.sizes.append(2)
    assert load("c") == ["set", [1, 2], "c"]
    assert len(workers) == 1

    (tmp_path / "only_once.py").write_text(
        "import json\nassert not hasattr(json, 'seen')\njson.seen = 1\ndef make(i): return i\n"
    )
    loader = loader_of(Made(2, importlib.import_module("only_once").make), num_workers=1)
    del json.seen
    assert order_of([*loader, *loader]) == [0, 1, 0, 1]
    assert loader.stats().worker_restarts == 0


def test_a_worker_may_finish_its_sample_but_is_not_reused_meanwhile(tmp_path):
    def make(i):
        if i == 1:
            (tmp_path / "begun").touch()
            while not (tmp_path / "go on").exists():
                time.sleep(0.01)
            time.sleep(0.3)
            (tmp_path / "finished").touch()
        return i

    with loader_of(Made(2, make), num_workers=1) as loader:
        batches = iter(loader)
        wait_for((tmp_path / "begun").exists)
        del batches
        assert order_of(batches_of(range(2), num_workers=1)) == [0, 1]
        (tmp_path / "begun").unlink()
        batches = iter(loader)
        wait_for((tmp_path / "begun").exists)
        del batches
        (tmp_path / "go on").touch()
    assert (tmp_path / "finished").exists()


def test_a_program_that_ends_lets_its_workers_finish_their_samples(tmp_path):
    script = (
        "import pathlib, sys, time; from stoker.torch import DataLoader\n"
        "file = pathlib.Path(sys.argv[1])\n"
        "slow = lambda _: (file.touch(), time.sleep(0.5), file.write_text('whole'))\n"
        "loop = iter(DataLoader([0], num_workers=1, device='cpu', collate_fn=slow))\n"
        "while not file.exists(): time.sleep(0.01)"
    )
    run_python("-c", script, str(tmp_path / "file"))
    assert (tmp_path / "file").read_text() == "whole"


def test_a_subclass_may_use_the_names_that_pytorch_leaves_free():
    class Own(st.torch.DataLoader):
        def __init__(self, *arguments):
            self.options = ["before"]
            super().__init__(*arguments, device="cpu", seed=1)
            self.device = self.shard = self.loader = "mine"

        def _get_iterator(self):
            return (batch * 10 for batch in super()._get_iterator())

    loader = Own(range(3), 2)
    assert (order_of(loader), loader.device, loader.options) == ([0, 10, 20], "mine", ["before"])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_packed_sequence_keeps_its_batch_sizes_on_the_cpu(device, workers):
    def collate(rows):
        return torch.nn.utils.rnn.pack_sequence(rows, enforce_sorted=False)

    rows = [torch.ones(2), torch.ones(3)]
    (batch,) = batches_of(rows, 2, collate_fn=collate, num_workers=workers, device=device)
    assert_same(batch, collate(rows))
    assert [each.device.type for each in batch] == [device, "cpu", device, device]
    if device == "cpu":
        from stoker._dataset.local import _moved

        moved = _moved(batch, torch.device("meta"), {})
        assert [each.device.type for each in moved] == ["meta", "cpu", "meta", "meta"]


@pytest.mark.parametrize("workers", [None, 0, 1])
def test_a_batch_on_the_gpu_is_complete_while_training_is_still_queued(gpu, images, workers):
    vision = pytest.importorskip("torchvision")
    steps = [vision.transforms.Resize((64, 64)), vision.transforms.ToTensor()]
    dataset = vision.datasets.ImageFolder(images, vision.transforms.Compose(steps))
    keywords = (
        {"collate_fn": lambda rows: torch.utils.data.default_collate(rows)} if workers else {}
    )
    expected = [pictures for pictures, _ in torch.utils.data.DataLoader(dataset, 4)]
    with loader_of(dataset, 4, num_workers=workers, device="cuda", **keywords) as loader:
        assert loader.native == (workers is None)
        side = torch.cuda.Stream()
        torch.cuda._sleep(1)
        _ = [*loader, *loader]  # Loading kernels, and allocating, may wait for the whole GPU.
        del _
        torch.cuda.synchronize()
        batches = iter(loader)
        next(batches)
        torch.cuda._sleep(4_000_000_000)
        pictures, _ = next(batches)
        assert not torch.cuda.current_stream().query()
        with torch.cuda.stream(side):
            assert_same(pictures.cpu(), expected[1])
        torch.cuda.synchronize()


def test_running_out_of_gpu_memory_releases_the_slot(gpu, monkeypatch):
    from stoker._dataset import slots

    def full(*_):
        raise torch.cuda.OutOfMemoryError

    batches = iter(loader_of([0], num_workers=1, device="cuda"))
    board = batches._feed._seats[0].worker.board
    monkeypatch.setattr(slots, "_view", full)
    released = []
    monkeypatch.setattr(slots.Slot, "release", lambda slot: released.append(slot._number))
    with pytest.raises(torch.cuda.OutOfMemoryError):
        next(batches)
    (number,) = released
    board.taken[number] = 0
