"""Exceptions, crashes and hangs in Python code."""

import errno
import io

import pytest
from PIL import Image

from tests.python.package import st

# isort: split
from tests.python.user_code.support import (
    Made,
    first_time,
    heartbeat,
    load,
    misbehave,
    wait_for_heartbeats,
)


def numbers(make, size=8):
    return st.Pipeline(Made(size, make)).field("x").batch(4)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_exception_comes_with_its_traceback_and_index(workers):
    def look_up(i):
        try:
            return {n: n for n in range(8) if n != 5}[i]
        except KeyError as error:
            raise ValueError("no such\x1b thing") from error

    with st.Loader(numbers(look_up).on_error("replace"), workers=workers, device="cpu") as loader:
        batches = loader.epoch(0)
        assert next(batches).to_host("x").tolist() == [0, 1, 2, 3]
        with pytest.raises(st.SampleError) as raised:
            next(batches)
    summary, *lines = str(raised.value).splitlines()
    assert raised.value.index == 5
    assert "sample 5" in summary
    assert r"ValueError: no such\x1b thing" in summary
    assert "KeyError: 5" in lines
    assert any(line.endswith("in look_up") and __file__ in line for line in lines)
    assert not any("_code/host.py" in line for line in lines)


def test_bad_samples_follow_on_error_even_if_they_come_first():
    file = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(file, "JPEG")
    whole = file.getvalue()

    def make(i):
        if i < 6:
            raise st.BadData("it is blank")
        return Image.open(io.BytesIO({6: b"no image", 7: whole[:-500]}.get(i, whole)))

    with st.Loader(numbers(make, 12).on_error("mask"), workers=2, device="cpu") as loader:
        batches = [(batch.index.tolist(), batch.errors) for batch in loader.epoch(0)]
    assert [index for index, _ in batches] == [[-1] * 4, [-1] * 4, [8, 9, 10, 11]]
    messages = [error.message for error in batches[1][1]]
    assert "it is blank" in messages[0]
    assert "UnidentifiedImageError" in messages[2]
    assert "truncated" in messages[3]
    with pytest.raises(st.SampleError, match=r"sample 0.*it is blank"):
        load(numbers(make, 12))


def test_a_dataset_with_no_good_sample_is_refused_with_the_first_fault():
    with pytest.raises(st.PipelineError, match=r"(?s)none of the 8 .*sample 0: NameError.*lambda"):
        load(numbers(lambda i: missing))  # noqa: F821


@pytest.mark.parametrize("fault", [OSError(errno.EIO, "flaky"), st.IoFault("flaky")])
@pytest.mark.parametrize("workers", [0, 1])
def test_a_fault_of_storage_is_retried_and_then_raised(tmp_path, fault, workers):
    def make(i):
        if i == 6 or (i == 2 and first_time(tmp_path / "failed")):
            raise fault
        return i

    with st.Loader(
        numbers(make).on_error("mask"), workers=workers, device="cpu", timeout=1
    ) as loader:
        batches = loader.epoch(0)
        assert next(batches).index.tolist() == [0, 1, 2, 3]
        with pytest.raises(st.SampleError, match=r"sample 6.*flaky"):
            next(batches)


def test_a_missing_file_is_not_waited_for(tmp_path):
    def make(i):
        if i == 2 and first_time(tmp_path / "failed"):
            (tmp_path / "absent").read_bytes()
        return i

    with pytest.raises(st.SampleError, match=r"sample 2.*FileNotFoundError"):
        load(numbers(make), prefetch=0)


@pytest.mark.parametrize(
    ("how", "where"), [("SIGSEGV", 5), ("SIGKILL", 5), ("exit", 5), ("hang", 5), ("exit", 0)]
)
def test_a_worker_that_dies_or_hangs_is_replaced(tmp_path, how, where):
    def make(i):
        if i == where and first_time(tmp_path / "done"):
            misbehave(how)
        return i

    timeout = 3 if how == "hang" else None
    with st.Loader(numbers(make), workers=1, device="cpu", timeout=timeout) as loader:
        assert [n for batch in loader.epoch(0) for n in batch.to_host("x")] == list(range(8))
        assert loader.stats().worker_restarts >= 1


def test_a_sample_that_always_crashes_is_named_and_its_place_shown(capfd):
    def doomed(i):
        return misbehave("SIGSEGV") if i == 5 else i

    with pytest.raises(st.WorkerError, match=r"sample 5.*SIGSEGV"):
        load(numbers(doomed))
    assert "in doomed" in capfd.readouterr().err


def test_sys_exit_and_breakpoint_are_errors_of_their_sample():
    def make(i):
        if i == 1:
            raise SystemExit(2)
        return breakpoint() if i == 5 else i

    with st.Loader(numbers(make), workers=1, device="cpu") as loader:
        batches = loader.epoch(0)
        for message in ("SystemExit: 2", "debug with workers=0"):
            with pytest.raises(st.SampleError, match=message):
                next(batches)


# A worker counts as hung only when its heartbeat stands still for the timeout, which
# restarts_test.cpp checks with a simulated clock. These two check that it does not stand still.


def test_slow_unpickling_and_imports_are_no_hang(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text(
        f"import {wait_for_heartbeats.__module__} as support\n"
        "support.wait_for_heartbeats()\nOFFSET = 10\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    class Slow(Made):
        def __setstate__(self, state):
            wait_for_heartbeats()
            vars(self).update(state)

    dataset = Slow(4, lambda i: i + __import__("slow_to_import").OFFSET if i == 3 else i)
    (batch,) = load(st.Pipeline(dataset).field("x").batch(4))
    assert batch["x"].tolist() == [0, 1, 2, 13]


def test_the_search_for_a_good_sample_has_the_timeout_for_each_that_it_tries():
    beats = []

    def make(i):
        if len(beats) < 25:
            beats.append(heartbeat())
            raise st.BadData("blank")
        return len(set(beats))

    assert load(numbers(make, 100).subset([7]))[0]["x"].tolist() == [25]


def test_check_lists_the_bad_samples():
    def make(i):
        if i % 3 == 0:
            raise st.BadData("blank")
        return i

    for workers in (0, 1):
        assert [found.index for found in st.check(numbers(make), workers=workers)] == [0, 3, 6]
