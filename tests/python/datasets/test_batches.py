"""What a dataset's batches hold, what a loop may do with them, and Stoker's own arguments."""

import collections
import copy
import dataclasses
import inspect
import os
import pickle
import random

import numpy as np
import pytest

from tests.python.datasets.support import (
    assert_same,
    batches_of,
    data,
    draw_from_everything,
    loader_of,
    order_of,
    st,
    torch,
)
from tests.python.user_code.support import Made, first_time


@pytest.mark.parametrize("workers", [0, 2])
def test_a_collate_functions_tensors_reach_the_device_in_any_structure(device, workers):
    @dataclasses.dataclass(frozen=True)
    class Boxes:
        corners: object

        def count(self):
            return len(self.corners)

    class Mask(torch.Tensor):
        pass

    def collate(rows):
        size = rows[0]
        image = torch.arange(size * 9e4).reshape(size, 3, 100, 300)
        return {
            "boxes": Boxes(torch.ones(size, 4)),
            "image": image.contiguous(memory_format=torch.channels_last),
            "parts": collections.UserDict(a=[image[:, 1, ::7], (torch.tensor(1j).conj(), "text")]),
            "mask": torch.ones(2, dtype=torch.bool).as_subclass(Mask),
            "stacked": data.default_collate([image.half()] * 2),
            "array": np.arange(size),
        }

    method, sizes = Boxes.count, [1, 0, 3, 2, 9, 1, 1, 4, 4, 4]
    ours = batches_of(sizes, collate_fn=collate, num_workers=workers, device=device)
    for size, batch in zip(sizes, ours, strict=True):
        expected = collate([size])
        assert batch["boxes"].count() == size
        assert size == 0 or batch["image"].is_contiguous(memory_format=torch.channels_last)
        tensors = batch["boxes"].corners, batch["image"], batch["parts"]["a"][0], batch["mask"]
        assert {tensor.device.type for tensor in tensors} == {device}
        assert_same(batch | {"boxes": 0}, expected | {"boxes": 0})
    assert Boxes.count is method


def test_batches_can_be_kept_and_written_to_without_running_out_of_files(device):
    dataset = Made(120, lambda i: (torch.full((50_000,), float(i)), i))
    loader = loader_of(dataset, 2, num_workers=1, device=device)
    next(iter(loader))  # Starting CUDA opens files.
    before = len(os.listdir("/proc/self/fd"))
    kept = [images.add_(1) for images, _ in loader]
    assert len(os.listdir("/proc/self/fd")) < before + 15
    assert order_of(labels for _, labels in loader) == list(range(120))
    assert torch.equal(torch.cat(kept).cpu(), torch.arange(1.0, 121)[:, None].expand(-1, 50_000))
    assert loader.stats().transfer == ("host" if device == "cpu" else "pinned")


def test_a_batch_on_the_gpu_is_ready_for_the_current_stream(gpu):
    dataset = Made(64, lambda i: torch.full((1 << 20,), float(i)))
    sums = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in loader_of(dataset, 4, num_workers=2, device="cuda"):
            torch.cuda._sleep(20_000_000)
            sums.append(batch.double().mean(1))
        assert torch.cat(sums).tolist() == list(range(64))
    (batch,) = batches_of([torch.ones(3)], pin_memory=True)
    assert batch.is_pinned()
    with pytest.raises(st.PipelineError, match=r"a tensor on cuda:0.*\.cpu\(\)"):
        batches_of([torch.zeros(2, device="cuda:0")], num_workers=1)


def test_a_tensor_that_a_collate_function_keeps_does_not_change():
    class WithLast:
        last = None

        def __call__(self, rows):
            self.last, before = [*(self.last or []), data.default_collate(rows)], self.last
            return [int(each[0, 0]) for each in before or []]

    dataset = Made(7, lambda i: torch.full((50_000,), i))
    assert batches_of(dataset, collate_fn=WithLast(), num_workers=1)[-1] == list(range(6))


MODULE_GENERATOR = np.random.RandomState(1)


class Noisy:
    shared = random.Random(0)

    def __init__(self, seed=0):
        self.steps = [{"rng": np.random.default_rng(seed)}, torch.Generator().manual_seed(1)]

    def __len__(self):
        return 12

    def __getitem__(self, index):
        held = self.steps[0]["rng"].random(), torch.rand((), generator=self.steps[1]).item()
        others = self.shared.random(), MODULE_GENERATOR.rand()
        return np.array([*held, *others, *draw_from_everything()])


def test_draws_follow_the_seed_the_epoch_and_the_rank_but_not_the_workers():
    def draws(seed, workers=0, dataset_seed=0, **keywords):
        torch.manual_seed(seed)
        Noisy.shared.seed(0)
        MODULE_GENERATOR.seed(1)
        loader = loader_of(Noisy(dataset_seed), 2, num_workers=workers, **keywords)
        return torch.cat([*loader, *loader])

    first = draws(1)
    assert len(first.unique()) == first.numel()
    assert torch.equal(draws(1, 1), first)
    assert torch.equal(draws(1, 2), first)
    assert not torch.isin(draws(2)[:, 4:], first).any()
    assert not torch.isin(draws(1, dataset_seed=1)[:, 0], first).any()
    persistent = draws(1, 2, persistent_workers=True)
    assert len(persistent.unique()) == persistent.numel()
    ranks = [draws(1, sampler=data.DistributedSampler(range(12), 2, rank)) for rank in range(2)]
    assert not torch.isin(*ranks).any()


def test_a_pipeline_seeds_the_generators_that_its_code_holds():
    rng = random.Random(0)
    pipeline = st.Pipeline(Made(40, lambda _: rng.random())).field("x", lambda x: x + rng.random())
    found = []
    for workers in (1, 2):
        with st.Loader(pipeline.batch(4), workers=workers, device="cpu") as loader:
            found.append([x for batch in loader.epoch(0) for x in batch.to_host("x").tolist()])
    assert found[0] == found[1]
    assert len(set(found[0])) == 40


def test_it_is_a_pytorch_loader_that_a_framework_can_make_anew():
    theirs = list(inspect.signature(data.DataLoader).parameters)
    assert list(inspect.signature(st.torch.DataLoader).parameters)[: len(theirs)] == theirs
    loader = loader_of(range(9), 2, True, seed=7, prefetch=3)
    assert isinstance(loader, data.DataLoader)
    public = {
        name: value for name, value in vars(data.DataLoader(range(9))).items() if name[0] != "_"
    }
    assert public.keys() <= vars(loader).keys()
    again = type(loader)(loader.dataset, batch_sampler=loader.batch_sampler, options=loader.options)
    copies = again, copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))
    assert [order_of(each) for each in copies] == [order_of(loader)] * 3


def test_the_seed_argument_decides_everything_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    loader = loader_of(range(20), 5, True, seed=7)
    peek = next(iter(loader))
    first, second = order_of(loader), order_of(loader)
    assert peek.tolist() == first[:5]
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second
    assert torch.equal(torch.get_rng_state(), before)
    other = loader_of(range(20), 5, True, seed=7, num_workers=1)
    other.set_epoch(1)
    assert (order_of(other), other.next_epoch) == (second, 2)
    assert order_of(loader_of(range(20), 5, True, seed=8)) != first


def test_shard_gives_equal_steps_and_repeats_only_where_there_is_no_other_way():
    for size, rows, world in ((n, b, w) for n in range(1, 26) for b in (1, 2, 5) for w in (2, 3)):
        for drop_last in (False, True):
            ranks = []
            for rank in range(world):
                torch.manual_seed(rank)
                loader = loader_of(
                    range(size), rows, True, drop_last=drop_last, shard=(rank, world)
                )
                ranks.append(list(loader))
                assert len(ranks[-1]) == len(loader)
            seen = [n for batches in ranks for n in order_of(batches)]
            assert max((len(batch) for batches in ranks for batch in batches), default=0) <= rows
            if drop_last:
                assert len(set(seen)) == len(seen) == size - size % (rows * world)
            else:
                assert set(seen) == set(range(size))
                assert len(seen) == max(size, len(loader) * world)


def test_shard_must_agree_with_a_sampler_that_divides_the_data():
    sampler = data.DistributedSampler(range(10), 2, 0, shuffle=False)
    assert order_of(loader_of(range(10), 2, sampler=sampler, shard=(0, 2))) == [0, 2, 4, 6, 8]
    for shard in ((1, 2), (0, 3), (0, 1)):
        with pytest.raises(st.PipelineError, match="the sampler already divides the data"):
            list(loader_of(range(10), 2, sampler=sampler, shard=shard))


@pytest.mark.parametrize("workers", [0, 1])
def test_bad_samples_are_replaced_or_masked_up_to_a_limit(workers, tmp_path):
    def make(i):
        if i % 4 == 0 or i > 8:
            raise st.BadData("blank")
        if i == 2 and first_time(tmp_path / "failed"):
            raise st.IoFault("try again")
        return np.full(2, i), i, "name"

    def load(size=4, **keywords):
        return batches_of(Made(size, make), 4, num_workers=workers, **keywords)

    ((_, labels, _),) = load(9, sampler=[0, 5, 6, 4], on_error="replace")
    assert set(labels.tolist()) == {5, 6}
    ((values, labels, names),) = load(on_error="mask")
    assert (values[:2].tolist(), labels.tolist()) == ([[0, 0], [1, 1]], [-100, 1, 2, 3])
    assert names == ("", "name", "name", "name")
    assert load(on_error="mask", collate_fn=len) == [3]
    with pytest.raises(st.BadData, match="blank"):
        load()
    with pytest.raises(st.SampleError, match="at most 100 may be"):
        load(9, sampler=[0, 1] * 101, on_error="mask")


def test_what_cannot_be_honoured_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match="batch_size: this is for a dataset"):
        loader_of(st.Pipeline([1]).field("x"), batch_size=2)
    with pytest.raises(ValueError, match="mutually exclusive with shuffle"):
        loader_of(range(4), sampler=[0], shuffle=True)
    with pytest.raises(st.PipelineError, match="on_error: expected"):
        loader_of(range(4), on_error="skip")
    with pytest.raises(st.PipelineError, match="daemon: this is for a pipeline"):
        loader_of(range(4), daemon="socket")
    with pytest.raises(TypeError, match="shufle"):
        loader_of(range(4), shufle=True)
