"""Makes torchvision's datasets without a download, and compares them with their pipelines."""

import numpy as np
import torch
from PIL import Image
from torch.utils.data import default_collate
from torchvision import datasets

from tests.python.package import st

from stoker._native import Native, recognise  # isort: skip

torch.set_num_threads(1)


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def in_memory(kind, data, targets, transform):
    dataset = kind.__new__(kind)
    datasets.VisionDataset.__init__(dataset, "", transform=transform)
    dataset.data, dataset.targets = data, targets
    return dataset


def cifar(transform, count=5):
    return in_memory(datasets.CIFAR10, pixels(count, 32, 32, 3), list(range(count)), transform)


def mnist(transform, count=5, kind=datasets.MNIST):
    return in_memory(kind, torch.from_numpy(pixels(count, 28, 28)), torch.arange(count), transform)


def write_folder(root, sizes, suffixes=("jpg", "png")):
    for number, (width, height) in enumerate(sizes):
        file = root / f"class{number % 2}" / f"{number}.{suffixes[number % len(suffixes)]}"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels(height, width, 3, seed=number)).save(file)
    return root


def native_of(dataset):
    native = recognise(dataset)
    assert isinstance(native, Native), native
    return native


def reason(dataset):
    return getattr(recognise(dataset), "reason", "it was recognised")


def load(dataset, device="cpu", batch_size=None):
    """Returns the first batch, by default of all samples, and the rows that Python had to load."""
    native = native_of(dataset)
    size = batch_size or len(dataset)
    rows, order = np.unique(native.rows(range(size)), return_inverse=True)
    pipeline = native.pipeline.subset(rows).batch(len(rows))
    with st.Loader(pipeline, device=device, workers=1) as loader:
        batch = next(iter(loader.epoch(0)))
        tensors = native.rebuild(lambda name: torch.from_dlpack(batch[name]).clone(), batch)
    assert all(tensor.device.type == device for tensor in tensors)
    if not np.array_equal(order, range(size)):
        tensors = [tensor[order] for tensor in tensors]
    return [tensor.cpu() for tensor in tensors], [error.row for error in batch.errors]


def assert_same(dataset, device="cpu", left_to_python=()):
    found, left = load(dataset, device)
    expected = default_collate([dataset[index] for index in range(len(dataset))])
    assert type(found) is type(expected)
    for ours, theirs in zip(found, expected, strict=True):
        forms = [(type(each), each.dtype, each.shape, each.stride()) for each in (ours, theirs)]
        assert forms[0] == forms[1], dataset
        assert torch.equal(ours.view(torch.uint8), theirs.view(torch.uint8)), dataset
    assert left_to_python is None or left == list(left_to_python)
    return left
