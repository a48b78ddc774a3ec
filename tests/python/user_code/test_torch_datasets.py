"""PyTorch's datasets and arguments, against PyTorch's own DataLoader.

A worker takes seconds to import PyTorch, so most of these have none, or a dataset without it.
"""

import collections
import dataclasses
import inspect
import random

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.cli import inputs
from tests.python.user_code.support import Made, first_time, misbehave

torch = pytest.importorskip("torch")
data = torch.utils.data


def loader_of(dataset, *arguments, **keywords):
    return st.torch.DataLoader(
        dataset, *arguments, **{"device": "cpu", "num_workers": 1, **keywords}
    )


def batches_of(*arguments, **keywords):
    with loader_of(*arguments, **keywords) as loader:
        return list(loader)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours.cpu(), theirs.cpu(), rtol=0, atol=0)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == theirs


def order_of(loader):
    return [n for batch in loader for n in batch.tolist()]


def test_batches_have_the_structure_and_types_of_default_collate(device):
    point = collections.namedtuple("Point", "x name")

    def make(i):
        inner = {"flag": i > 2, "mask": np.array([True, i > 1]), "text": f"\u00e9{i}", 7: b"raw"}
        lists = [[i, 2, 3], [[i, 1.5], [0.5, 2.5]], [[i, 1], [2, 3]], []]
        return np.float32(i), collections.OrderedDict(inner), point(i / 2, "p"), lists

    for dataset in (Made(5, make), Made(5, str), Made(5, lambda i: (np.ones((2, 2), np.uint8), i))):
        ours = batches_of(dataset, batch_size=2, device=device)
        assert_same(ours, list(data.DataLoader(dataset, batch_size=2)))
    assert ours[0][0].device.type == device


def test_tensors_reach_workers_through_subsets_and_concatenations(device):
    rows = torch.arange(6000.0).reshape(20, 300)
    labels = torch.arange(20)
    first = data.TensorDataset(rows.T.contiguous().T, rows[:, ::7].bfloat16(), labels > 4)
    second = [(row, row[::7].bfloat16(), torch.tensor(True)) for row in rows]
    dataset = data.ConcatDataset([data.Subset(first, [9, 2, 17]), second])
    with loader_of(dataset, 4, drop_last=True, device=device) as loader:
        assert (len(loader), loader.batch_size, loader.dataset) == (5, 4, dataset)
        assert_same(list(loader), list(data.DataLoader(dataset, 4, drop_last=True)))


def test_torchvision_transforms_repeat_for_any_workers_crash_or_resume(tmp_path):
    vision = pytest.importorskip("torchvision")
    steps = vision.transforms
    transform = steps.Compose(
        [
            steps.RandomResizedCrop(8),
            steps.ColorJitter(0.4),
            steps.ToTensor(),
            steps.RandomErasing(),
        ]
    )
    folder = vision.datasets.ImageFolder(inputs.make_folder(tmp_path / "images", 12), transform)
    with loader_of(data.Subset(folder, range(12)), 4, num_workers=0) as loader:
        assert loader.loader.classes == folder.classes
        first, second = list(loader), list(loader)
        loader.set_epoch(1)
        next(iter(loader))
        state = loader.state_dict()
    assert not any(torch.equal(a[0], b[0]) for a, b in zip(first, second, strict=True))

    def crash_once(i):
        if i == 9 and first_time(tmp_path / "crashed"):
            misbehave("SIGKILL")
        return folder[i]

    again = Made(12, crash_once)
    again.targets = folder.targets
    with loader_of(again, 4) as loader:
        loader.load_state_dict(state)
        assert_same(list(loader), second[1:])
        assert loader.stats().worker_restarts == 1


def test_pytorch_is_seeded_even_if_a_sample_imports_it():
    def make(i):
        return __import__("torch").rand(()).item() if i else 0.0

    before = torch.get_rng_state()
    expected = batches_of(Made(4, make), 4, num_workers=0)
    assert torch.equal(torch.get_rng_state(), before)
    assert len(set(expected[0].tolist())) == 4
    assert_same(batches_of(Made(4, make), 4), expected)


def test_every_argument_of_pytorch_is_known():
    theirs = list(inspect.signature(data.DataLoader).parameters)
    ours = list(inspect.signature(st.torch.DataLoader).parameters)
    assert ours[:9] == theirs[:9]
    assert set(theirs) - set(ours) == {"timeout"}
    harmless = {"pin_memory": True, "persistent_workers": True, "prefetch_factor": 2, "timeout": 0}
    assert order_of(batches_of(range(3), multiprocessing_context="fork", **harmless)) == [0, 1, 2]


def test_shuffling_follows_the_seed_or_the_generator():
    with loader_of(range(20), 5, True, seed=7) as loader:
        first, second = order_of(loader), order_of(loader)
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second
    generator = torch.Generator().manual_seed(7)
    assert order_of(batches_of(range(20), 5, True, generator=generator)) == first
    sampler = data.BatchSampler(data.RandomSampler(range(20), generator=generator), 6, True)
    assert order_of(batches_of(range(20), batch_sampler=sampler)) == first[:18]


def test_samplers_choose_the_samples():
    def order(sampler):
        return order_of(batches_of(range(6), 4, sampler=sampler))

    assert order([4, 4, 1]) == [4, 4, 1]
    assert order(data.SequentialSampler(range(6))) == list(range(6))
    assert sorted(order(data.SubsetRandomSampler([5, 0, 3]))) == [0, 3, 5]
    assert sorted(order(data.WeightedRandomSampler([0, 2, 0, 0, 1, 0], 6))) == [1] * 4 + [4] * 2


def test_a_distributed_sampler_gives_the_rank_and_the_epoch():
    orders = []
    for rank in range(2):
        sampler = data.DistributedSampler(range(16), 2, rank, seed=3)
        with loader_of(range(16), 4, sampler=sampler) as loader:
            orders.append([])
            for epoch in (5, 5, 6):
                sampler.set_epoch(epoch)
                orders[rank].append(order_of(loader))
    assert sorted(orders[0][0] + orders[1][0]) == list(range(16))
    assert orders[0][0] == orders[0][1] != orders[0][2]


def test_a_rank_with_no_sample_left_gets_a_batch_that_a_model_can_take():
    dataset = Made(1, lambda i: (np.ones((3, 2), np.float32), 5))
    ((image, label),) = batches_of(dataset, shard=(1, 2))
    assert (image.tolist(), label.tolist()) == ([[[0, 0]] * 3], [-100])
    assert batches_of(dataset, shard=(1, 2), collate_fn=len) == [1]


def test_a_padding_row_of_booleans_is_false():
    ((flag,),) = batches_of(Made(1, lambda i: (True,)), shard=(1, 2))
    assert flag.tolist() == [False]


def test_drop_last_may_leave_no_batch_as_in_pytorch():
    with loader_of(Made(3, lambda i: i), 4, drop_last=True) as loader:
        assert (len(loader), list(loader), loader.drop_last) == (0, [], True)


def test_a_collate_function_gets_whole_samples_and_repeatable_draws():
    @dataclasses.dataclass
    class Boxes:
        corners: object

        def count(self):
            return len(self.corners)

    method = Boxes.count
    dataset = Made(5, lambda i: (Boxes(np.ones((i, 4))), None))

    def collate(samples):
        assert all(type(boxes) is Boxes for boxes, _ in samples)
        return [boxes.count() for boxes, _ in samples], random.random(), torch.rand(()).item()

    before = torch.get_rng_state()
    batches = batches_of(dataset, 2, collate_fn=collate)
    assert [batch[0] for batch in batches] == [[0, 1], [2, 3], [4]]
    assert len({batch[1:] for batch in batches}) == 3
    assert batches_of(dataset, 2, collate_fn=collate, num_workers=0) == batches
    assert Boxes.count is method
    assert torch.equal(torch.get_rng_state(), before)


def test_no_batch_size_gives_the_samples_converted():
    rows = torch.arange(40.0).reshape(2, 20)
    dataset = Made(2, lambda i: {"x": np.arange(i + 1), "row": rows[i], "name": "a"})
    ours = batches_of(dataset, None, num_workers=0)
    assert_same(ours, list(data.DataLoader(dataset, None)))
    assert ours[1]["row"].untyped_storage().nbytes() == 80


def test_worker_init_fn_runs_with_the_worker_info():
    def init(number):
        import torch  # Only now does the worker have it.

        info = torch.utils.data.get_worker_info()
        info.dataset[0] = (number, info.id, info.num_workers)

    assert_same(batches_of([None], worker_init_fn=init), [list(torch.tensor([[0], [0], [1]]))])


def test_bad_samples_can_be_replaced():
    def make(i):
        if i == 0:
            raise st.BadData("blank")
        return i

    found = order_of(batches_of(Made(4, make), 4, on_error="replace"))
    assert found[0] != 0
    assert found[1:] == [1, 2, 3]


class Backwards(data.SequentialSampler):
    def __iter__(self):
        return reversed(range(len(self)))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sampler": Backwards(range(4))}, "this Backwards cannot be used.*a list of indices"),
        ({"sampler": data.RandomSampler(range(4), True)}, "leave out replacement"),
        ({"sampler": data.WeightedRandomSampler([1] * 4, 9)}, "4 weights and num_samples"),
        ({"sampler": [0], "shuffle": True}, "cannot go with shuffle"),
        ({"batch_sampler": [[0], [1, 2]]}, "Pipeline.batch_tokens"),
        ({"batch_sampler": [[0]], "batch_size": 2}, "cannot go with batch_size"),
        ({"num_workers": -1}, "workers: expected a number from 0"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_way_out(keywords, message):
    with pytest.raises(st.PipelineError, match=message):
        loader_of(range(4), **keywords)


def test_streams_and_a_pipeline_with_a_batch_size_are_refused():
    class Stream(data.IterableDataset):
        def __len__(self):
            return 1

        def __iter__(self):
            yield 1

    with pytest.raises(TypeError, match="a Stream is not a map-style dataset"):
        loader_of(Stream())
    with pytest.raises(TypeError, match="batch_size: this is for a dataset"):
        loader_of(st.Pipeline([1]).field("x"), batch_size=2)


def test_samples_that_cannot_be_stacked_are_refused():
    with pytest.raises(st.PipelineError, match=r"has 300 values.*as arrays"):
        loader_of([tuple(range(300))])
    samples = [{"a": []}, {"a": [], "b": 2}, {"a": [1]}]
    with loader_of(samples) as loader:
        batches = iter(loader)
        assert next(batches) == {"a": []}
        for message in (r"is a dict of \['a', 'b'\]", '"a" is a list of 1, and a list of 0'):
            with pytest.raises(st.SampleError, match=message):
                next(batches)


def test_a_tensor_on_the_gpu_is_refused(gpu):
    with pytest.raises(st.PipelineError, match=r"a tensor on cuda:0.*\.cpu\(\)"):
        loader_of(data.TensorDataset(torch.zeros(2, device="cuda:0")))
