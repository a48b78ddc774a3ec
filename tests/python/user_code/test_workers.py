"""How Python code reaches the workers, and what it finds there."""

import functools
import importlib.util
import os
import pickle
import random
import sys
import threading

import numpy as np
import pytest

from tests.python.package import run_python, st

# isort: split
from tests.python.user_code.support import Made, first_time, load, misbehave, on_host, plain


def seen_in_worker(look, **options):
    """What `look()` returns there."""
    pipeline = st.Pipeline(Made(1, lambda _: pickle.dumps(look()))).field("x")
    return pickle.loads(load(pipeline, **options)[0]["x"][0])


def drawing(before=lambda i: None):
    def make(i):
        before(i)
        return [random.random(), np.random.normal(), hash("text")]

    pipeline = st.Pipeline(Made(12, make)).field("x").shuffle().seed(3).batch(3)
    return pipeline.field("again", lambda _: random.random(), from_="x")


@pytest.fixture(scope="module")
def calm():
    return plain(load(drawing(), epochs=(0, 1)))


def test_draws_differ_by_sample_epoch_op_and_seed(calm):
    batches = calm + plain(load(drawing().seed(4)))
    draws = [number for batch in batches for row in batch["x"] for number in row[:2]]
    draws += [number for batch in batches for number in batch["again"]]
    assert len(set(draws)) == len(draws) == 3 * 36


def test_draws_are_the_same_for_any_workers_and_after_a_crash(calm, tmp_path):
    def crash_once(i):
        if i == 7 and first_time(tmp_path / "crashed"):
            misbehave("SIGKILL")

    assert plain(load(drawing(crash_once), epochs=(0, 1), workers=3)) == calm
    assert (tmp_path / "crashed").exists()


def test_a_resumed_run_goes_on_with_the_same_draws(calm):
    with st.Loader(drawing(), workers=1, device="cpu") as loader:
        state = next(loader.epoch(1)).state
    with st.Loader(drawing(), workers=2, device="cpu") as loader:
        loader.load_state(state)
        assert plain(map(on_host, loader.epoch(1))) == calm[5:]


def test_a_pipeline_pickles_with_its_code():
    pipeline = pickle.loads(pickle.dumps(st.Pipeline(["ab", "c"]).field("x", len).batch(2)))
    assert load(pipeline)[0]["x"].tolist() == [2, 1]


def test_an_import_inside_a_sample_changes_no_draw(calm, tmp_path, monkeypatch):
    (tmp_path / "meddler.py").write_text(
        "import random, numpy\nrandom.seed(1)\nnumpy.random.rand()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert plain(load(drawing(lambda i: i > 4 and __import__("meddler")), epochs=(0, 1))) == calm


def test_with_no_workers_code_runs_on_this_thread_and_leaves_its_generators(calm):
    threads = set()
    lock = threading.Lock()

    def note(_):
        with lock:
            threads.add(threading.current_thread())

    random.seed(5)
    np.random.seed(5)
    batches = plain(load(drawing(note), epochs=(0, 1), workers=0))
    assert threads == {threading.current_thread()}
    assert random.random() == random.Random(5).random()
    assert np.random.rand() == np.random.RandomState(5).rand()
    for ours, theirs in zip(batches, calm, strict=True):
        assert [row[:2] for row in ours["x"]] == [row[:2] for row in theirs["x"]]
        assert ours["again"] == theirs["again"]


def test_with_no_workers_ctrl_c_in_a_sample_loses_nothing():
    interrupts = [KeyboardInterrupt]
    armed = []

    def make(i):
        if i == 30 and armed and interrupts:
            raise interrupts.pop()
        return i

    found = []
    with st.Loader(st.Pipeline(Made(40, make)).field("x"), workers=0, device="cpu") as loader:
        armed.append(True)
        batches = loader.epoch(0)
        with pytest.raises(KeyboardInterrupt):
            found.extend(int(batch.index[0]) for batch in batches)
        found.extend(int(batch.index[0]) for batch in batches)
    assert found == list(range(40))


SCRIPT = """
import pdb, io, sys
import stoker as st
print("top", flush=True)
SCALE = 10
class Numbers:
    def __len__(self): return 3
    def __getitem__(self, index):
        if index == 2:
            print("printed", sys.argv[1])
            if sys.argv[1] == "0":
                typed = io.StringIO("p 'stopped at', index\\nc\\n")
                pdb.Pdb(stdin=typed, stdout=sys.stdout).set_trace()
        return index * SCALE
pipeline = st.Pipeline(Numbers()).field("x", lambda x: x + 1).batch(3)
print(next(st.Loader(pipeline, workers=int(sys.argv[1]), device="cpu").epoch(0)).to_host("x"))
"""


def test_a_script_needs_no_guard_and_prints_reach_stderr(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    done = run_python(tmp_path / "train.py", 2)
    assert done.stdout == "top\n[ 1 11 21]\n"
    assert "printed 2\n" in done.stderr
    assert "top" not in done.stderr
    assert "('stopped at', 2)" in run_python(tmp_path / "train.py", 0).stdout


def test_a_worker_has_the_folder_path_and_settings_but_no_gpu(tmp_path, monkeypatch):
    from PIL import ImageFile

    file = tmp_path / "elsewhere" / "off_the_path.py"
    file.parent.mkdir()
    file.write_text("def answer():\n    return 42\n")
    spec = importlib.util.spec_from_file_location("package.off_the_path", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, "package", type(sys)("package"))
    monkeypatch.setitem(sys.modules, spec.name, module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    answer = module.answer

    def look():
        names = ("CUDA_VISIBLE_DEVICES", "TOKENIZERS_PARALLELISM", "OMP_NUM_THREADS")
        with open("/proc/self/maps") as maps:
            heavy = "libcuda.so" in maps.read() or "torch" in sys.modules
        variables = [os.environ[name] for name in names]
        return (
            answer(),
            os.getcwd(),
            os.getppid(),
            ImageFile.LOAD_TRUNCATED_IMAGES,
            variables,
            heavy,
        )

    assert seen_in_worker(look) == (42, os.getcwd(), os.getpid(), True, ["", "false", "1"], False)


def mapping_of(array):
    """The name of what this process has mapped there."""
    with open("/proc/self/maps") as maps:
        for span, *rest in map(str.split, maps):
            begin, end = (int(part, 16) for part in span.split("-"))
            if begin <= array.ctypes.data < end:
                return " ".join(rest[4:])
    return None


def test_large_arrays_are_shared_and_mapped_files_stay_files(tmp_path):
    large = np.arange(100_000.0)
    strided = large[::2]
    np.save(tmp_path / "rows.npy", large.reshape(1000, 100))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")[900:10:-2, 5:]
    where = type(mapping_of)(mapping_of.__code__, {})  # By value, or it would import this file.

    def look():
        large[0] = -1
        return [(where(array), array.sum()) for array in (large, strided, mapped)]

    found = seen_in_worker(look)
    assert [total for _, total in found] == [large.sum() - 1, strided.sum(), mapped.sum()]
    assert ["stoker-job" in name for name, _ in found] == [True, True, False]
    assert found[2][0].endswith("rows.npy")


def test_sliding_windows_take_no_more_than_their_series():
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(10_000.0), 100)[::-1]
    found = seen_in_worker(lambda: (windows.strides, windows.flags.writeable, windows[::999]))
    assert found[:2] == ((-8, 8), False)
    np.testing.assert_array_equal(found[2], windows[::999])


def test_caches_of_a_script_start_empty_in_a_worker():
    @functools.cache
    def locks(count):
        return [threading.Lock(), *locks(count - 1)] if count else []

    class Lazy(Made):
        def __init__(self):
            super().__init__(1, functools.lru_cache(4)(self.read))

        @functools.cached_property
        def lock(self):
            return threading.Lock()

        def read(self, index):
            return [len(locks(3)), self.lock is self.lock, self.make.cache_info().maxsize]

    locks(3)
    assert load(st.Pipeline(Lazy()).field("x"))[0]["x"].tolist() == [[3, 1, 4]]


def test_a_replaced_worker_gets_the_dataset_as_it_was(tmp_path):
    offset = np.zeros(10_000, np.int64)

    def make(i):
        if i == 30 and first_time(tmp_path / "crashed"):
            offset[:] = 1000
            misbehave("exit")
        return i + offset[0]

    with st.Loader(st.Pipeline(Made(32, make)).field("x"), workers=1, device="cpu") as loader:
        offset[:] = 100
        assert [batch.to_host("x")[0] for batch in loader.epoch(0)] == list(range(32))


def test_a_closed_loader_leaves_no_descriptor():
    for workers in (1, 0):
        load(st.Pipeline([1]).field("x"), workers=workers)
        before = len(os.listdir("/proc/self/fd"))
        load(st.Pipeline([1]).field("x"), workers=workers)
        assert len(os.listdir("/proc/self/fd")) <= before


def test_what_cannot_reach_a_worker_is_refused():
    lock = threading.Lock()
    with pytest.raises(st.PipelineError, match=r"cannot be pickled.*lock.*on first use"):
        load(st.Pipeline(Made(1, lambda i: lock.locked())).field("x"))
    with pytest.raises(TypeError, match="a generator is not a map-style dataset"):
        st.Dataset(n for n in range(3))
    pipeline = st.Pipeline([1]).field("x")
    with pytest.raises(st.PipelineError, match="daemon: a Python dataset"):
        st.Loader(pipeline, daemon="stokerd.sock")
    with pytest.raises(st.PipelineError, match="cannot hold a Python dataset"):
        pipeline.to_json()

    class Fragile(Made):
        def __setstate__(self, state):
            raise LookupError("no licence")

    with pytest.raises(st.PipelineError, match=r"(?s)LookupError: no licence.*__setstate__"):
        load(st.Pipeline(Fragile(1, int)).field("x"))
