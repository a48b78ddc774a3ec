"""Jobs whose ranks go wrong in ways that must be noticed, and odd jobs that must be let be."""

import contextlib
import gc
import io
import itertools
import logging
import os
import time
from pathlib import Path

import pytest
import torch
import torch._dynamo  # Slicing a mesh imports this, which each rank would take seconds to do.
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

from tests.cli.processes import wait_for
from tests.python.frameworks.jobs import job, manifest
from tests.python.package import st

# isort: split
from stoker._distributed import board, streams
from stoker.torch import DataLoader

ALONE = r"rank 0 ran its share of an epoch of <stoker.Pipeline.* rank 1 did not .*shard=\(0, 1\)"


def numbers(count=24, first=0):
    rows = [{"id": first + n} for n in range(count)]
    return st.Pipeline(st.Manifest(manifest(f"{count}.{first}", rows))).field("id").batch(2)


def load(pipeline, **options):
    return DataLoader(pipeline, workers=1, **options)


def ids(loop):
    return [number for batch in loop for number in batch["id"].tolist()]


def in_step(loader):
    return ids(dist.barrier() or batch for batch in loader)


def from_all(value):
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


@job()
def ranks_that_differ_both_raise_in_the_same_step(rank):
    dist.init_process_group("gloo")
    split = torch.utils.data.Subset([{"id": n} for n in range(24)], range(rank, 20 + rank))
    differences = {
        f"the seed is {42 + rank} on rank {rank} and {43 - rank} on": (
            numbers().shuffle().seed(42 + rank)
        ),
        "the number of samples is": numbers(24 + rank),
        "the data's content is": numbers(first=rank),
        "the subset is": numbers().subset(st.Split(0, 0.9, seed=rank)),
        "the batch size is": numbers().batch(2 + rank),
        "the rows that the dataset selects": st.Pipeline(split).field("id").batch(2),
    }
    for words, pipeline in differences.items():
        loader = DataLoader(pipeline, workers=0 if pipeline._code else 1)
        for _ in range(2):
            with pytest.raises(st.Error, match=words):
                in_step(loader)
    with pytest.raises(st.Error, match="the seed is"):
        in_step(load(numbers().shuffle().seed(rank), shard=(rank, 2)))
    dist.barrier()


@job()
def ranks_in_different_epochs_raise(rank):
    dist.init_process_group("gloo")
    loader = load(numbers().shuffle())
    loader.set_epoch(5 * rank)
    for _ in itertools.islice(loader, len(loader)):
        pass
    dist.barrier()
    with pytest.raises(st.Error, match=f"rank {rank} ran epoch {5 * rank} from step 0 where"):
        ids(loader)
    dist.barrier()


@job()
def ranks_at_different_points_of_a_mixture_raise(rank):
    dist.init_process_group("gloo")
    parts = [(name, st.Manifest(manifest(name, [{"id": 1}] * 24))) for name in "ab"]
    loader = load(st.Pipeline(st.Mixture(parts, samples=10**12)).field("id").batch(2))
    in_step(itertools.islice(loader, 3))
    ids(itertools.islice(loader, 3 + rank))
    dist.barrier()
    with pytest.raises(st.Error, match=f"had given {28 + 4 * rank} samples on rank {rank} and"):
        in_step(itertools.islice(loader, 3))
    dist.barrier()


@job()
def an_evaluation_on_one_rank_raises_in_the_next_epoch(rank):
    dist.init_process_group("gloo")
    train = load(numbers().shuffle())
    in_step(train)
    if rank == 0:
        ids(load(numbers(10)))
    batches = iter(train)
    in_step(itertools.islice(batches, 2))
    if rank == 0:
        with pytest.raises(st.Error, match=ALONE):
            next(batches)
    assert len(ids(batches)) == 8
    dist.barrier()


@job()
def an_epoch_raises_if_the_other_rank_has_exited(rank):
    dist.init_process_group("gloo")
    other = from_all(os.getpid())[1]
    if rank == 0:
        wait_for(lambda: Path(f"/proc/{other}/stat").read_text().rsplit(") ")[1][0] == "Z")
        with pytest.raises(st.Error, match=ALONE):
            ids(load(numbers()))


@job(fails={0: ALONE})
def an_epoch_that_the_other_rank_waits_out_fails_the_job(rank):
    dist.init_process_group("gloo")
    loader = load(numbers())
    if rank == 0:
        ids(loader)
    dist.barrier()
    dist.destroy_process_group()


def start_as_under_torchrun(rank):
    """Returns a store that stands for torchrun's, which rank 0 must keep."""
    os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "True"
    store = dist.TCPStore("127.0.0.1", int(os.environ["MASTER_PORT"]), is_master=rank == 0)
    dist.init_process_group("gloo")
    return store


@job(fails={0: ALONE})
def so_does_one_whose_loader_the_other_rank_never_makes(rank):
    store = start_as_under_torchrun(rank)
    if rank == 0:
        ids(load(numbers()))
    dist.barrier()
    dist.destroy_process_group()
    del store


@job(fails={1: ALONE})
def the_absent_rank_reports_it_if_it_leaves_last(rank):
    store = start_as_under_torchrun(rank)
    board._PATIENCE_SECONDS = 0
    loader = load(numbers())
    if rank == 0:
        ids(loader)
    else:
        store.wait(["gone 0"])
    dist.destroy_process_group()
    store.set(f"gone {rank}", "")
    if rank == 0:
        store.wait(["gone 1"])


@job()
def odd_jobs_that_are_right_get_no_error(rank):
    early = load(numbers().shuffle())
    dist.init_process_group("gloo")

    def assert_divided(share, count=24):
        assert sorted(itertools.chain(*from_all(share))) == list(range(count))

    def make(seed):
        return load(numbers().shuffle().seed(seed))

    if rank == 0:
        next(iter(early))
        next(iter(load(numbers(2))))
        ids(itertools.islice(make(9), 4))
        assert len(ids(load(numbers(), shard=(0, 1)))) == 24
        assert len(ids(load(numbers(), shard=(0, 2)))) == 12
    assert_divided(in_step(early))

    # Rank 1 makes its loaders only when rank 0 has run all its epochs.
    if rank == 1:
        dist.barrier()
    late = [ids(loader) for loader in (make(1), make(2)) for _ in range(3)]
    if rank == 0:
        dist.barrier()
    for share in late:
        assert_divided(share)

    loaders = [make(3), make(4)]
    for loader in loaders[:: 1 - 2 * rank]:
        in_step(loader)
    for _ in zip(*loaders, strict=True):
        dist.barrier()
    ids(itertools.islice(early, 2 if rank else None))
    dist.barrier()
    assert_divided(in_step(early))
    assert_divided(in_step(load(numbers().seed(rank))))
    assert_divided(ids(load(numbers(3))), 3)
    dist.barrier()


@job()
def a_store_that_outlives_its_group_misleads_nobody(rank):
    store = dist.FileStore("store", 2)
    for attempt in range(2):
        dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
        if rank == 1:
            dist.barrier()
        ids(load(numbers().shuffle().seed(attempt)))
        if rank == 0:
            dist.barrier()
        dist.barrier()
        dist.destroy_process_group()
        gc.collect()
        # Gloo itself would read the addresses of the last attempt.
        store.delete_key(f"0//cpu//0/{rank}")
        store.set(f"done {attempt} {rank}", "")
        store.wait([f"done {attempt} {1 - rank}"])


@job()
def a_rank_goes_on_when_the_store_has_gone(rank):
    dist.init_process_group("gloo")
    loader = load(numbers().shuffle())
    server = from_all(os.getpid())[0]
    if rank == 0:
        board._PATIENCE_SECONDS = 0.05
        logging.basicConfig(filename="warnings")
    else:
        wait_for(lambda: not Path(f"/proc/{server}").exists())
        assert "rank 1 has not yet begun an epoch" in Path("warnings").read_text()
    start = time.monotonic()
    assert [len(ids(loader)) for _ in range(2)] == [12, 12]
    assert time.monotonic() - start < 30


@job(world=4)
def a_mesh_dimension_divides_the_data_with_few_calls(rank):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    for shard in (mesh["dp"], mesh.get_group("dp")):
        loader = load(numbers().shuffle(), shard=shard)
        shares = from_all(in_step(loader))
        assert shares[0] == shares[1] and shares[2] == shares[3]
        assert sorted(shares[0] + shares[2]) == list(range(24))
    with pytest.raises(st.PipelineError, match=r'2 dimensions; .* mesh\["dp"\]'):
        load(numbers(), shard=mesh)
    pair = dist.new_group([0, 1])
    if rank >= 2:
        with pytest.raises(st.PipelineError, match="not a member"):
            load(numbers(), shard=pair)
    else:
        assert len(ids(load(numbers(), shard=pair))) == 12

    calls, call = [], board.Board._call
    loader = load(numbers(80))
    board.Board._call = lambda *arguments: calls.append(arguments[1]) or call(*arguments)
    in_step(loader)
    assert calls == ["set", "compare_set", "set", "compare_set"]
    with pytest.raises(st.Error, match="the seed"):
        in_step(load(numbers().shuffle().seed(rank // 2), shard=mesh["dp"]))
    dist.barrier()


UNEVEN = r"ran out on rank 0 after 3 batches, but rank 1 has taken 4.*itertools\.islice"


def uneven_stream(rank):
    dist.init_process_group("gloo")
    streams._LOOK_SECONDS = 0.01
    return DataLoader(dict.fromkeys(range(3 + rank)).keys())


@job(fails={0: "Connection", 1: UNEVEN})
def uneven_streams_that_would_hang_end_the_job(rank):
    loader, others = uneven_stream(rank), dist.new_group()
    for batch in loader:
        dist.all_reduce(batch)
    del loader
    try:
        dist.barrier(others)
    except RuntimeError as error:
        print(error, flush=True)
        os._exit(1)


@job()
def uneven_streams_that_the_program_allows_for_get_no_error(rank):
    loader = uneven_stream(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    with model.join():
        for batch in loader:
            time.sleep(0.4 * (batch.item() == 3))
            model(batch.float()).backward()
    assert from_all(len(list(loader))) == [3, 4]
    time.sleep(0.4 * (rank == 0))
    dist.barrier()
    for _ in zip(range(9), itertools.chain(loader, loader, loader), strict=False):
        dist.barrier()


@job()
def a_long_collective_after_uneven_streams_is_only_told_of(rank):
    loader, told = uneven_stream(rank), []
    streams.log = lambda message, level: told.append(message)
    for limit in (None, 4):
        for _ in itertools.islice(loader, limit):
            pass
        # Both ranks seem to be in one collective call for a second.
        eval("sleep(1)", {"__name__": "torch.distributed.distributed_c10d", "sleep": time.sleep})
        dist.barrier()
    assert bool(told) == (rank == 1)


@job()
def drawn_streams_that_are_not_what_ranks_says_are_found(rank):
    def run(items, ranks):
        pipeline = st.Pipeline(st.Drawn(items, ranks=ranks)).field("n").batch(2).steps(4)
        with contextlib.redirect_stderr(io.StringIO()) as told:
            for _ in DataLoader(pipeline, workers=0, device="cpu"):
                dist.barrier()
        return told.getvalue()

    dist.init_process_group("gloo")
    assert run(range(rank, 99), "own") == run(range(99), "same") == ""
    assert "begin with the same item" in run(range(99), "own")
    with pytest.raises(st.Error, match="the stream's first item"):
        run(range(rank, 99), "same")
    dist.barrier()


@job()
def another_ranks_state_of_a_stream_fits_only_between_epochs(rank):
    loader = uneven_stream(rank)
    states = [loader.state_dict() for _ in loader] + [loader.state_dict()]
    inside, between = from_all((states[0], states[-1]))[1 - rank]
    with pytest.raises(st.PipelineError, match="save and load a state on each rank"):
        loader.load_state_dict(inside)
    loader.load_state_dict(between)
    assert (loader.next_epoch, len(list(loader))) == (1, 3 + rank)
    dist.barrier()
