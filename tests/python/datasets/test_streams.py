"""Iterable datasets that stay in the user's process, those of other packages, and refusals."""

import collections
import gc
import io
import itertools
import operator
import os
import pickle
import resource
import signal
import sys
import tarfile
import threading
import time

import numpy as np
import pytest

from tests.cli.processes import wait_for
from tests.python.datasets import streams
from tests.python.datasets.support import (
    assert_same,
    batches_of,
    data,
    loader_of,
    order_of,
    seed_everything,
    st,
    torch,
)
from tests.python.datasets.test_stream_resuming import assert_resumes_at_every_step, run_epochs

ITEMS = int(os.environ.get("STOKER_SOAK_ITEMS", "4000"))


@pytest.mark.parametrize("workers", [0, 3])
def test_a_generator_gives_each_item_once_however_its_loops_are_left(workers):
    loader = loader_of((n for n in range(40)), 3, num_workers=workers)
    batches = [next(iter(loader)), *itertools.islice(loader, 4), *loader]
    assert order_of(batches) == list(range(40))
    assert (loader.stats().samples, loader.stats().workers) == (40, 0)
    with pytest.raises(st.Error, match="an earlier loop has used up this stream"):
        list(loader)
    with pytest.raises(TypeError, match="has no len"):
        len(loader)
    sized = loader_of({0: "a", 1: "b", 2: "c"}.keys(), 2, num_workers=workers)
    assert (len(sized), order_of([*sized, *sized])) == (2, [0, 1, 2] * 2)


def test_what_cannot_be_pickled_is_read_once_on_a_thread_a_few_batches_ahead(capfd):
    drawn, threads = [], set()

    def items():
        threads.add(threading.current_thread())
        for n in streams.own_part(range(100)):
            drawn.append(n)
            yield n

    loader = loader_of(streams.Locked(items), 5, num_workers=2)
    loop = iter(loader)
    next(loop)
    wait_for(lambda: len(drawn) == 25)
    time.sleep(0.05)
    assert len(drawn) == 25
    assert order_of([*loader, *loader]) == list(range(100)) * 2
    with pytest.raises(st.Error, match="a later loop has taken over"):
        next(loop)
    assert threading.current_thread() not in threads
    wait_for(lambda: not any(thread.is_alive() for thread in threads))
    assert capfd.readouterr().err.count("so one thread reads it") == 1
    with pytest.raises(st.PipelineError, match=r"worker_init_fn: there is no worker.*lock"):
        batches_of(loader.dataset, num_workers=1, worker_init_fn=streams.OwnIterator.divide)


def test_a_loop_that_is_left_early_loses_nothing_that_the_thread_had_read(tmp_path):
    shared = (n for n in range(30))
    loader = loader_of(streams.Yields(lambda: itertools.islice(shared, 20)), 2, num_workers=2)
    assert order_of([next(iter(loader)), *loader, *loader]) == list(range(30))

    (tmp_path / "lines").write_text("".join(f"{n}\n" for n in range(30)))
    with open(tmp_path / "lines", "rb") as file:
        loader = loader_of(streams.Locked(lambda: map(int, file)), 2, num_workers=2)
        loop = iter(loader)
        next(loop)
        wait_for(lambda: loop._feed._ahead.has_unread)
        assert order_of(loader) == list(range(30))

    cursor = np.arange(30).flat  # Nothing about it says that it is read only once.
    loader = loader_of(streams.Locked(lambda: (n for n in cursor)), 2, num_workers=2)
    loop = iter(loader)
    next(loop)
    wait_for(lambda: loop._feed._ahead.has_unread)
    with pytest.raises(st.Error, match="read ahead may be lost"):
        list(loader)


def test_ctrl_c_loses_no_item_in_silence():
    asked, go_on = threading.Event(), threading.Event()

    def items(wait):
        yield 0
        asked.wait()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        wait()
        yield 1

    loop = iter(loader_of(items(go_on.wait), 2, num_workers=1))
    with pytest.raises(KeyboardInterrupt):
        asked.set() or next(loop)
    go_on.set()
    assert order_of(loop) == [0, 1]

    loop = iter(loader_of(items(lambda: time.sleep(5)), 2))
    with pytest.raises(KeyboardInterrupt):
        next(loop)
    with pytest.raises(st.Error, match="cannot go on without losing items"):
        next(loop)


def test_a_thread_that_takes_too_long_is_an_error_after_which_the_loop_can_go_on():
    go_on = threading.Event()
    loop = iter(loader_of((n for n in range(2) if go_on.wait()), num_workers=1, timeout=0.05))
    with pytest.raises(st.WorkerError, match=r"timed out after 0\.05 seconds"):
        next(loop)
    go_on.set()
    assert order_of(loop) == [0, 1]


def test_the_refusals_are_pytorchs_and_those_of_what_needs_indices():
    dataset = streams.Sized(4)
    for keywords in ({"shuffle": True}, {"sampler": [0]}, {"batch_sampler": [[0]]}):
        for each in (dataset, iter([1])):
            with pytest.raises(ValueError, match="IterableDataset: expected unspecified"):
                loader_of(each, **keywords)
    with pytest.raises(st.PipelineError, match="shard: an iterable dataset has no indices"):
        loader_of(dataset, shard=(0, 2))
    with pytest.raises(st.PipelineError, match="catch the error in __iter__"):
        loader_of(dataset, on_error="replace")
    with pytest.raises(TypeError, match="exact_resume: this is for an iterable"):
        loader_of(range(4), exact_resume=False)
    with pytest.raises(KeyError, match="init"):
        batches_of(dataset, num_workers=1, worker_init_fn=lambda _: {}["init"])
    dataset.function = lambda: range(4)
    with pytest.warns(UserWarning, match="reported to be 4"):
        loader = loader_of(dataset, num_workers=2)
        assert (len(loader), len(list(loader))) == (4, 8)
    copy = pickle.loads(pickle.dumps(loader_of(streams.OwnIterator(3))))
    assert (order_of(copy), copy.native) == ([0, 1, 2], False)


@pytest.mark.unsanitized
@pytest.mark.parametrize("where", ["in place", "thread", "worker"])
def test_memory_does_not_grow_with_the_items(where):
    dataset = streams.Locked(itertools.count) if where == "thread" else streams.Stateful(10**12)
    size = max(2, ITEMS // 50_000)
    loader = loader_of(dataset, size, num_workers=int(where != "in place"), collate_fn=sizes_of)
    loop, marks = iter(loader), []
    for _ in range(2):
        (there,) = collections.deque(itertools.islice(loop, ITEMS // size // 2), 1)
        gc.collect()
        marks.append([*there, *sizes_of(None), len(repr(loader.state_dict()))])
    grown = [after - before for before, after in zip(*marks, strict=True)]
    assert all(map(operator.lt, grown, [500, 1024, 500, 1024, 100])), grown


def sizes_of(_):
    """Python's live blocks, and the most KiB that this process has had."""
    return sys.getallocatedblocks(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def test_hugging_faces_datasets_give_pytorchs_batches_and_resume():
    datasets = pytest.importorskip("datasets")
    from datasets.distributed import split_dataset_by_node

    plain = datasets.Dataset.from_dict({"n": range(24)}).to_iterable_dataset(4)

    def shuffled():
        return split_dataset_by_node(plain.shuffle(seed=1, buffer_size=6), 1, 2)

    for keywords in ({}, {"num_workers": 1, "persistent_workers": True}):
        theirs, expected = data.DataLoader(shuffled(), 4, **keywords), []
        for epoch in range(2):
            theirs.dataset.set_epoch(epoch)
            expected += theirs
        assert order_of(x["n"] for x in expected[:3]) != order_of(x["n"] for x in expected[3:])
        whole = assert_resumes_at_every_step(lambda k=keywords: loader_of(shuffled(), 4, **k))
        assert_same(whole, expected)

    # Its own state skips the work before it, and does not stay for the next loop.
    mapped = []
    dataset = datasets.Dataset.from_dict({"n": range(400)}).to_iterable_dataset(4)
    loader = loader_of(dataset.map(lambda row: mapped.append(row["n"]) or row), 10)
    list(itertools.islice(loader, 35))
    loader.load_state_dict(loader.state_dict())
    mapped.clear()
    assert order_of(batch["n"] for batch in loader) == list(range(350, 400))
    assert min(mapped) > 100
    assert order_of(batch["n"] for batch in loader) == list(range(400))


def test_webdataset_gives_pytorchs_batches_and_resumes(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    for shard in range(3):
        with tarfile.open(tmp_path / f"{shard}.tar", "w") as tar:
            for n in range(5 * shard, 5 * shard + 5):
                member = tarfile.TarInfo(f"{n}.cls")
                member.size = 2
                tar.addfile(member, io.BytesIO(b"%02d" % n))

    def load(make=loader_of):
        shards = webdataset.WebDataset(f"{tmp_path}/{{0..2}}.tar", shardshuffle=False)
        dataset = shards.compose(webdataset.detshuffle(4, 4)).decode().to_tuple("cls").batched(4)
        return make(dataset, None, num_workers=2, persistent_workers=True)

    theirs = load(data.DataLoader)
    whole = assert_resumes_at_every_step(load)
    assert_same(whole, [*theirs, *theirs])
    assert sorted(order_of(batch[0] for batch in whole)) == sorted([*range(15)] * 2)


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_reach_the_device_from_workers_and_from_this_process(device, workers):
    def make(n):
        return {"image": torch.full((3, 200, 200), float(n)), "label": n}

    seed_everything(0)
    expected = list(data.DataLoader(streams.Sized(20, make), 3, num_workers=workers))
    ours = run_epochs(loader_of(streams.Sized(20, make), 3, num_workers=workers, device=device), 0)
    assert_same(ours, expected)
    drawn = batches_of(map(make, range(20)), 3, num_workers=workers, device=device)
    assert order_of(batch["label"] for batch in drawn) == list(range(20))
    assert {x.device.type for batch in ours + drawn for x in batch.values()} == {device}


def test_a_generator_may_use_the_gpu_and_its_batches_are_complete_for_any_stream(gpu):
    held = torch.ones(1 << 20, device="cuda")

    def items():
        for n in range(24):
            torch.cuda._sleep(5_000_000)
            yield held * n

    with torch.cuda.stream(torch.cuda.Stream()):
        for dataset in (items(), streams.Yields(items)):
            loop = loader_of(dataset, 4, num_workers=3, device="cuda")
            means = [batch.double().mean(1).tolist() for batch in loop]
            assert list(itertools.chain(*means)) == list(range(24))


def test_a_wait_for_the_gpu_is_a_standstill_only_while_the_gpu_gets_nowhere(gpu):
    from stoker._distributed.standstill import Standstill

    def most_looks(kernels):
        standstill, looks, done = Standstill(), [0], threading.Event()

        def watch():
            while not done.wait(0.01):
                looks.append(standstill.look(0))

        (thread := threading.Thread(target=watch)).start()
        for _ in range(kernels):
            torch.cuda._sleep(2_000_000_000 // kernels)
            torch.cuda.synchronize()
        done.set()
        thread.join()
        return max(looks)

    torch.zeros(1, device="cuda")
    assert most_looks(1) > 20 > most_looks(100)


def test_a_child_of_a_fork_starts_its_own_loop():
    loader = loader_of(streams.Locked(lambda: range(6)), 2, num_workers=1, collate_fn=list)
    assert len(list(loader)) == 3
    if (child := os.fork()) == 0:
        os._exit(list(loader) != [[0, 1], [2, 3], [4, 5]])
    assert os.waitpid(child, 0)[1] == 0
