"""Any iterable as a pipeline's source."""

import functools
import gc
import io
import itertools
import os
import random
import signal
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import encode, noise
from tests.cli.processes import wait_for
from tests.python.package import run_python, st
from tests.python.user_code.support import Made, load, on_host, plain

KILLS = int(os.environ.get("STOKER_CHAOS_EVENTS", "20"))
ITEMS = int(os.environ.get("STOKER_SOAK_ITEMS", "100000"))


def numbers(source, size=4):
    return st.Pipeline(source).field("n").batch(size)


def opened(pipeline, **options):
    return st.Loader(pipeline, **{"workers": 1, "device": "cpu", **options})


def rows(batches):
    return [batch.to_host("n").tolist() for batch in batches]


def photos(source):
    ops = st.DecodeImage(), st.RandomResizedCrop(16), st.RandomFlip()
    return st.Pipeline(source).field("image", *ops).field("label").batch(8)


@pytest.fixture(scope="module")
def files():
    """Some are large enough to be copied by the loader's own threads."""
    return [encode(noise(n, 40 + 20 * n, 160), "JPEG", quality=95) for n in range(7)]


def test_the_founding_case_a_held_tensor_and_a_generator_feed_three_workers(device, files):
    torch = pytest.importorskip("torch")
    from stoker.torch import DataLoader

    held = torch.arange(50, device=device)
    generator = ((files[n % 7], held[n] * 2) for n in range(50))
    pipeline = st.Pipeline(generator).field("image", st.DecodeImage(), st.CenterCrop(40))
    with DataLoader(pipeline.field("label").batch(8), workers=3, device=device) as loader:
        images, labels = map(torch.cat, zip(*loader, strict=True))
        assert loader.stats().workers == 3
    assert images.device == labels.device == held.device
    assert torch.equal(labels, held * 2)
    whole = [np.asarray(Image.open(io.BytesIO(file))) for file in files]
    crops = [each[60:100, 10 * n : 10 * n + 40] for n, each in enumerate(whole)]
    assert np.array_equal(images.cpu(), np.stack([crops[n % 7] for n in range(50)]))


@pytest.mark.parametrize("workers", [0, 2])
def test_items_come_in_order_as_a_datasets_would(workers):
    def item(n):
        return {"text": f"no. {n}", "tokens": [n] * (n % 3 + 1), "more": {"x": n / 2}, "no": id}

    def build(source):
        return st.Pipeline(source).field("text").field("tokens", st.Pad()).field("more.x").batch(4)

    drawn = load(build(map(item, range(10))), workers=workers)
    assert plain(drawn) == plain(load(build(Made(10, item)), workers=0))


def test_an_item_may_be_changed_once_it_is_yielded():
    def reusing():
        item = {"pixels": np.zeros(50_000, np.uint8), "file": bytearray(50_000)}
        for n in range(40):
            item["pixels"][:] = n
            item["file"][:] = bytes([n]) * 50_000
            yield item

    (batch,) = load(st.Pipeline(reusing()).field("pixels").field("file").batch(40))
    assert (batch["pixels"] == np.arange(40)[:, None]).all()
    assert batch["file"] == [bytes([n]) * 50_000 for n in range(40)]


def test_read_ahead_is_bounded_and_nothing_drawn_ahead_is_lost():
    counter = itertools.count()
    with opened(numbers(counter).steps(2), prefetch=2) as loader:
        assert rows(loader.epoch(0)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
        assert rows([next(loader.epoch(1))]) == [[8, 9, 10, 11]]
        assert rows(loader.epoch(2)) == [[12, 13, 14, 15], [16, 17, 18, 19]]
        time.sleep(0.1)
    assert next(counter) <= 20 + 5 * 4


def test_memory_is_flat():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    source = ((n, bytes(100 + n % 900)) for n in range(ITEMS))
    with opened(st.Pipeline(source).field("n").field("file").batch(500)) as loader:
        sizes = [resident() for _ in loader.epoch(0)]
    assert len(sizes) == ITEMS // 500
    assert sizes[-1] - sizes[len(sizes) // 4] < 8 << 20


def test_an_exception_comes_as_itself_after_the_batches_before_it():
    class SensorError(Exception):
        pass

    def failing():
        yield from range(9)
        raise SensorError("unplugged")

    loader = opened(numbers(failing()))
    batches = loader.epoch(0)
    assert rows(itertools.islice(batches, 2)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    with pytest.raises(SensorError, match="unplugged") as caught:
        next(batches)
    assert caught.traceback[-1].name == "failing"

    alive = weakref.ref(loader)
    del loader, batches, caught
    gc.collect()
    assert alive() is None
    with pytest.raises(ZeroDivisionError):
        opened(numbers(1 // n for n in range(3)))


def test_a_bad_item_and_an_unfit_one(files):
    items = [{"image": files[0], "label": n} for n in range(16)]
    items[0]["image"], items[3]["image"], items[9]["label"] = b"junk", None, "nine"
    with opened(photos(iter(items)).on_error("mask")) as loader:
        batches = loader.epoch(0)
        assert next(batches).index.tolist() == [-1, 1, 2, -1, 4, 5, 6, 7]
        with pytest.raises(st.SampleError, match=r'item 9.*"label" is a str'):
            next(batches)


def test_check_reads_a_stream_to_its_end(files):
    source = ((b"junk" if n == 70 else files[0], n) for n in range(90))
    assert [each.index for each in st.check(photos(source), workers=1)] == [70]


def test_a_spent_generator_says_so_and_an_iterable_starts_again():
    with opened(numbers(n for n in range(6))) as loader:
        assert rows(loader.epoch(0)) == [[0, 1, 2, 3], [4, 5]]
        with pytest.raises(st.PipelineError, match=r"epoch 1.*spent.*only once"):
            next(loader.epoch(1))
    with opened(numbers(st.Drawn(range(8)))) as loader:
        next(loader.epoch(0))
        assert rows(loader.epoch(1)) == rows(loader.epoch(2)) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_loader_that_was_never_used_takes_nothing_from_the_next():
    pipeline = numbers(n for n in range(100))
    opened(pipeline).close()
    with opened(pipeline.batch(3)) as loader:
        assert rows([next(loader.epoch(0))]) == [[0, 1, 2]]
    with pytest.raises(st.PipelineError, match=r"only once.*would be lost"):
        opened(pipeline)


@pytest.mark.parametrize(
    ("pipeline", "options", "message"),
    [
        (numbers(iter(())), {}, "has no items"),
        (numbers(st.Drawn([object()])), {}, "first item"),
        (numbers(st.Drawn([1])), {"daemon": "none.sock"}, "daemon cannot reach"),
        (numbers(st.Drawn([1])), {"shard": (0, 2)}, "could run out at different steps"),
        (numbers(st.Drawn([1])).weights("balanced"), {}, "can't be drawn by weight"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(pipeline, options, message):
    with pytest.raises(st.PipelineError, match=message):
        opened(pipeline, **options)


def test_a_generator_that_blocks_holds_up_neither_an_interrupt_nor_close():
    gate, is_stopping = threading.Event(), threading.Event()

    def blocking():
        yield from range(5)
        gate.wait()
        yield from range(5, 8)
        threading.Event().wait(30)

    with opened(numbers(blocking()), interrupt=is_stopping.is_set) as loader:
        batches = loader.epoch(0)
        next(batches)
        is_stopping.set()
        with pytest.raises(st.Interrupted):
            next(batches)
        is_stopping.clear()
        gate.set()
        assert rows([next(batches)]) == [[4, 5, 6, 7]]
        began = time.monotonic()
    assert time.monotonic() - began < 10


def test_ctrl_c_and_exit_with_generators_that_block_or_run():
    script = """
import itertools, os, signal, time, stoker as st
def blocking():
    yield 0
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
signal.signal(signal.SIGINT, signal.default_int_handler)
options = {"workers": 1, "device": "cpu"}
sources = (bytes(50_000) for _ in itertools.count()), blocking()
loaders = [st.Loader(st.Pipeline(each).field("n").batch(2), **options) for each in sources]
try:
    batches = [next(loader.epoch(0)) for loader in loaders]
except KeyboardInterrupt:
    print("interrupted")
"""
    done = run_python("-c", script)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")


@pytest.mark.parametrize("last", ["keep", "discard", "pad", "wrap", "even"])
def test_ranks_that_draw_the_same_items_share_them_out(last):
    def on_ranks(source):
        pipeline = st.Pipeline(source).field("n").batch(2, last)
        shards = [load(pipeline, shard=(rank, 3), workers=0) for rank in range(3)]
        return [[batch["index"].tolist() for batch in shard] for shard in shards]

    shards = on_ranks(st.Drawn(range(13), ranks="same"))
    assert len({len(shard) for shard in shards}) == 1
    seen = [n for shard in shards for batch in shard for n in batch if n >= 0]
    assert set(seen) == set(range(12 if last == "discard" else 13))
    assert len(seen) == {"discard": 12, "wrap": 18, "even": 15}.get(last, 13)


def test_a_rank_whose_stream_ends_early_fails_instead_of_leaving_the_others_waiting():
    with pytest.raises(st.PipelineError, match="rank 1 ended in step 1"):
        load(numbers(iter(range(7))).steps(2), shard=(1, 2))


def test_filters_run_here_and_later_maps_in_the_workers():
    def negated(sample):
        return {"n": -sample["n"], "pid": os.getpid(), "kinds": len(sample["kinds"])}

    named = st.Drawn(((n, {n, "set"}) for n in range(10)), columns=["n", "kinds"])
    source = st.Map(st.Filter(named, lambda sample: sample["n"] % 3), negated)
    (batch,) = load(numbers(source, 8).field("pid").field("kinds"))
    assert batch["n"].tolist() == [-1, -2, -4, -5, -7, -8]
    assert os.getpid() not in batch["pid"]
    assert set(batch["kinds"]) == {2}


def test_a_map_gets_rows_of_a_tensor_that_is_on_the_device(device):
    torch = pytest.importorskip("torch")
    held = torch.arange(6, device=device).reshape(3, 2)
    source = st.Map(
        iter(held), lambda row: {"n": row.sum(), "size": row.untyped_storage().nbytes()}
    )
    (batch,) = load(numbers(source).field("size"), workers=0)
    assert (batch["n"].tolist(), set(batch["size"])) == ([1, 5, 9], {16})


def looping(iterator):
    for item in iterator:
        yield item + 0


@pytest.mark.parametrize("around", [iter, looping, functools.partial(map, abs)])
def test_an_object_that_holds_an_iterator_never_skips_what_was_drawn_ahead(around):
    class Holder:
        iterator = itertools.count()

        def __iter__(self):
            return around(self.iterator)

    with opened(numbers(Holder()).steps(1)) as loader:
        assert rows(loader.epoch(0)) == [[0, 1, 2, 3]]
        with pytest.raises(st.PipelineError, match="give it the iterator itself"):
            next(loader.epoch(1))


def test_an_object_that_holds_a_file_starts_again_and_repeated_epochs_are_told(tmp_path, capfd):
    (tmp_path / "lines").write_text("\n".join(map(str, range(500))))

    class Lines:
        def __iter__(self):
            return map(int, file)

    with open(tmp_path / "lines") as file, opened(numbers(Lines()).steps(1)) as loader:
        assert [rows(loader.epoch(epoch)) for epoch in range(3)] == [[[0, 1, 2, 3]]] * 3
    assert capfd.readouterr().err.count("the later items are never loaded") == 1


def test_an_object_that_may_go_on_from_where_it_was_must_say_what_it_does():
    class Simulator:
        time = 0

        def __iter__(self):
            while True:
                self.time += 1
                yield self.time

    with opened(numbers(Simulator()).steps(1)) as loader:
        assert rows(loader.epoch(0)) == [[1, 2, 3, 4]]
        with pytest.raises(st.PipelineError, match=r"may be lost.*iter\(source\).*restarts=True"):
            next(loader.epoch(1))
    with opened(numbers(st.Drawn(Simulator(), restarts=True)).steps(1)) as loader:
        assert rows(loader.epoch(0)) < rows(loader.epoch(1))
    with opened(numbers(iter(Simulator())).steps(1)) as loader:
        assert rows(loader.epoch(0)) + rows(loader.epoch(1)) == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_an_iterator_that_resets_itself_starts_again():
    class Resetting:
        def __iter__(self):
            self.at = 0
            return self

        def __next__(self):
            if self.at == 100:
                raise StopIteration
            self.at += 1
            return self.at

    pipeline = numbers(Resetting())
    opened(pipeline).close()
    with opened(pipeline) as loader:
        assert rows([next(loader.epoch(0))]) == [[1, 2, 3, 4]]
        for epoch in (1, 2):
            assert np.ravel(rows(loader.epoch(epoch))).tolist() == list(range(1, 101))


def test_another_pipeline_never_skips_what_was_drawn_ahead_from_a_generator():
    generator = looping(range(100))
    with opened(numbers(generator)) as loader:
        next(loader.epoch(0))
    with pytest.raises(st.PipelineError, match=r"only once.*would be lost"):
        opened(numbers(generator))


def test_a_generator_function_that_was_not_called_is_named():
    with pytest.raises(TypeError, match=r"call it, or .* Generated"):
        st.Pipeline(looping)


def test_a_function_in_a_field_gets_the_text_or_bytes_that_was_yielded():
    source = ({"text": "é" * n, "file": b"\xff" * n} for n in range(3))
    (batch,) = load(st.Pipeline(source).field("text", len).field("file", len).batch(3))
    assert batch["text"].tolist() == batch["file"].tolist() == [0, 1, 2]


def workers_of_this_process():
    children = " ".join(each.read_text() for each in Path("/proc/self/task").glob("*/children"))
    return set(map(int, children.split()))


def test_chaos_killed_workers_change_no_byte(files):
    def run(workers, disturb):
        source = ((files[n % 7], n) for n in itertools.count())
        pipeline = photos(source).shuffle(st.BufferShuffle(20)).steps(3 * KILLS)
        others = workers_of_this_process()
        with opened(pipeline, workers=workers) as loader:
            batches = []
            for step, batch in enumerate(loader.epoch(0)):
                batches.append(hash(str(plain([on_host(batch)]))))
                if disturb and step % 3 == 0:
                    victim = choice(sorted(workers_of_this_process() - others))
                    if choice([False, True]):
                        os.kill(victim, signal.SIGSTOP)
                        time.sleep(0.005)
                    os.kill(victim, signal.SIGKILL)
                    gone = others | {victim}
                    wait_for(lambda gone=gone: len(workers_of_this_process() - gone) == workers)
                    others = gone
            return batches

    choice = random.Random(0).choice
    assert run(3, disturb=True) == run(1, disturb=False)
