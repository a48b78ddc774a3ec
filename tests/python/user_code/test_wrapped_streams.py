"""`Map` and `Filter` around streams: in lanes, drawn on a thread, and from a pipe."""

import io
import os
import random
import tarfile
import threading

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.python.user_code.support import first_time, load, misbehave, on_host, plain


def generated(size):
    return st.Generated(lambda lane, epoch: range(lane, size, 3), lanes=3, columns=["n"])


def drawn(size):
    return st.Drawn(range(size), columns=["n"])


@pytest.fixture(params=[generated, drawn])
def numbers(request):
    return request.param


def rows(batches, name):
    return [row for batch in plain(batches) for row in batch[name]]


def test_they_nest_and_hand_each_other_any_object(numbers):
    source = st.Filter(numbers(60), lambda item: item["n"] % 2 == 0)
    source = st.Map(source, lambda item: range(item["n"]))
    source = st.Filter(source, lambda counted: len(counted) % 4 == 0)
    source = st.Map(source, lambda counted: (len(counted), os.getpid()), classes=["a", "b"])
    pipeline = st.Pipeline(source).field("n").field("pid").batch(4)
    with st.Loader(pipeline, workers=2, device="cpu") as loader:
        assert loader.classes == ["a", "b"]
        batches = [on_host(batch) for batch in loader.epoch(0)]
    assert sorted(rows(batches, "n")) == list(range(0, 60, 4))
    assert [len(batch["n"]) for batch in batches] == [4, 4, 4, 3]
    assert os.getpid() not in rows(batches, "pid")
    with pytest.raises(TypeError, match="a stream has no length"):
        len(source)


def test_a_random_map_gives_the_same_for_any_workers_after_a_death_or_a_resume(numbers, tmp_path):
    held = np.random.default_rng()

    def draw(item):
        if item["n"] == 71 and (tmp_path / "armed").exists() and first_time(tmp_path / "died"):
            misbehave("SIGKILL")
        return item | {"x": [random.random(), np.random.rand(), held.random()]}

    source = st.Map(st.Filter(numbers(90), lambda item: item["n"] % 5), draw)
    pipeline = st.Pipeline(source).field("n").field("x").shuffle(st.BufferShuffle(12)).batch(6)
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        batches = [(on_host(batch), batch.state) for batch in loader.epoch(0)]
    whole = [batch for batch, _ in batches]
    assert len(set(np.ravel(rows(whole, "x")))) == 72 * 3
    (tmp_path / "armed").touch()
    with st.Loader(pipeline, workers=2, device="cpu") as loader:
        loader.load_state(batches[2][1])
        assert plain(map(on_host, loader.epoch(0))) == plain(whole[3:])
    assert (tmp_path / "died").exists()


def test_ranks_share_out_what_passes(numbers):
    source = st.Generated(lambda lane, epoch: range(lane, 99, 2), lanes=2, columns=["n"])
    if numbers is drawn:
        source = st.Drawn(range(99), columns=["n"], ranks="same")
    pipeline = st.Pipeline(st.Filter(source, lambda item: item["n"] % 3 == 0)).field("n")
    shares = [load(pipeline.batch(4).steps(3), shard=(rank, 2), workers=0) for rank in (0, 1)]
    assert sorted(rows(shares[0] + shares[1], "n")) == list(range(0, 72, 3))


def test_a_bad_item_is_left_to_on_error(numbers):
    def refusing(bad):
        def function(item):
            if item["n"] == bad:
                raise st.BadData("it is rotten")
            return item

        return function

    source = st.Map(st.Filter(numbers(6), refusing(2)), refusing(4))
    (batch,) = load(st.Pipeline(source).field("n").on_error("mask").batch(6), workers=0)
    assert batch["index"].tolist() == [0, 1, -1, 3, -1, 5]


def test_a_pipe_can_be_mapped_and_not_filtered(tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for n in range(1, 4):
            member = tarfile.TarInfo(f"{n}.txt")
            member.size = n
            tar.addfile(member, io.BytesIO(b"x" * n))

    def piped(name):
        os.mkfifo(tmp_path / name)
        write = (tmp_path / name).write_bytes
        threading.Thread(target=write, args=[archive.getvalue()], daemon=True).start()
        return st.WebDataset(tmp_path / name)

    sizes = st.Map(piped("a.tar"), lambda sample: {"size": len(sample["txt"])})
    assert rows(load(st.Pipeline(sizes).field("size")), "size") == [1, 2, 3]
    with pytest.raises(st.PipelineError, match="skip them in the stream itself"):
        load(st.Pipeline(st.Filter(piped("b.tar"), bool)).field("txt"))
