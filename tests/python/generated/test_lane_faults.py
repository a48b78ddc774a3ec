"""Lanes that raise, and workers that die."""

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.python.generated import makers
from tests.python.generated.makers import SavedWalk, Walk, tags, tags_of
from tests.python.user_code.support import first_time, load, misbehave, plain


@pytest.mark.parametrize("kind", [Walk, SavedWalk])
def test_a_dead_workers_lanes_go_on_with_the_same_bytes(kind, tmp_path):
    def walks(is_troubled):
        class Troubled(kind):
            def __next__(self):
                is_due = is_troubled and (self.lane, self.item) in ((0, 150), (1, 70), (2, 199))
                if is_due and first_time(tmp_path / str(self.lane)):
                    misbehave("SIGKILL")
                return super().__next__()

        source = st.Generated(lambda lane, epoch: Troubled(lane, epoch, 200), lanes=3)
        return st.Pipeline(source).field("x").shuffle(st.BufferShuffle(buffer=20)).batch(8)

    assert plain(load(walks(True), workers=2)) == plain(load(walks(False)))
    assert len(list(tmp_path.iterdir())) == 3


def test_a_lane_that_does_not_repeat_itself_is_refused():
    shared = iter(range(40))

    def sharing(lane, epoch):
        yield from shared

    def unseeded(lane, epoch):
        return np.random.default_rng().random(9)

    for function in (sharing, unseeded):
        with pytest.raises(st.PipelineError, match="another item when it was run again"):
            load(tags(function, 2, 4))


def test_a_lane_that_loses_its_storage_is_started_again(tmp_path):
    def items(lane, epoch):
        for item in range(10):
            if item == 6 and first_time(tmp_path / "failed"):
                raise ConnectionResetError
            yield {"tag": item}

    assert tags_of(load(tags(items, 1, 10))) == [list(range(10))]


def test_ctrl_c_in_a_generator_of_this_process_loses_nothing():
    presses = []

    def items(lane, epoch):
        for item in range(10):
            if item == 5 and epoch == 99 and not presses:
                presses.append(item)
                raise KeyboardInterrupt
            yield {"tag": item}

    with st.Loader(tags(items, 1, 10), workers=0, device="cpu") as loader:
        batches = loader.epoch(99)
        with pytest.raises(KeyboardInterrupt):
            next(batches)
        assert next(batches).to_host("tag").tolist() == list(range(10))


def raising(error, at=5):
    def items(lane, epoch):
        for item in range(9):
            if item == at and epoch == 0:
                raise error
            yield {"tag": item}

    return items


@pytest.mark.parametrize(
    ("error", "message"),
    [(KeyError("oops"), "(?s)lane 0, item 5.*oops"), (st.BadData("odd"), "odd.*would be lost")],
)
def test_an_exception_comes_in_the_place_of_its_batch(error, message):
    pipeline = tags(raising(error), 1, 4).on_error("mask")
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        batches = loader.epoch(0)
        assert next(batches).to_host("tag").tolist() == [0, 1, 2, 3]
        with pytest.raises(st.SampleError, match=message):
            next(batches)
        assert (loader.state().epoch, loader.state().step) == (0, 1)
        assert len(list(loader.epoch(1))) == 3


def test_a_lane_that_always_crashes_ends_the_loader():
    def items(lane, epoch):
        yield from ({"tag": item} for item in range(3))
        misbehave("exit")

    with pytest.raises(st.WorkerError, match="keep dying while they draw"):
        load(tags(items, 1, 4))


@pytest.mark.parametrize(("policy", "index"), [("replace", [0, 2, 2]), ("mask", [0, -1, 2])])
def test_a_bad_item_follows_on_error(policy, index):
    files = [makers.jpeg_of(0), b"no picture", makers.jpeg_of(2)]
    pipeline = st.Pipeline(st.Generated(lambda lane, epoch: files)).field("image", st.DecodeImage())
    (batch,) = load(pipeline.batch(3).on_error(policy))
    assert batch["index"].tolist() == index


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda lane, epoch: [], "no lane has an item"),
        (lambda lane, epoch: None, "NoneType, which is not iterable"),
        (lambda lane: [], "positional argument"),
    ],
)
def test_a_function_that_gives_nothing_is_refused(function, message):
    with pytest.raises(st.PipelineError, match=message):
        load(tags(function, 2, 1))
