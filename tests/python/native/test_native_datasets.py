"""Which datasets are recognised, and that their own samples and labels are the ones used."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def to_tensor(rig):
    from torchvision.transforms import ToTensor

    return ToTensor()


@pytest.fixture
def photos(rig, tmp_path, to_tensor):
    from torchvision.datasets import ImageFolder

    return ImageFolder(rig.write_folder(tmp_path / "photos", [(9, 7)] * 6), to_tensor)


def test_edited_samples_are_used_with_any_labels_and_paths(rig, photos, tmp_path, monkeypatch):
    paths = [path for path, _ in photos.samples]
    odd = os.fsdecode(os.fsencode(tmp_path) + b"/a \n\xff{0..1}*.txt")
    os.link(paths[3], odd)
    monkeypatch.chdir(tmp_path)
    photos.samples = [(paths[4], -1), [Path(paths[4]), 1 << 40], (odd, 7)]
    photos.targets = [0, 0, 0]  # ImageFolder does not read these.
    rig.assert_same(photos)
    photos.samples.append((os.path.relpath(paths[0]), 3))
    rig.assert_same(photos)
    photos.samples = [(os.path.relpath(path), np.int32(5)) for path in paths]
    rig.assert_same(photos)


def test_arrays_keep_the_dtype_in_which_pytorch_collates_their_labels(rig, to_tensor):
    import torch
    from torchvision import datasets

    labels = [3, -100, 2, 2, 0, 9]
    for targets in (np.int16(labels), torch.tensor(labels).int(), list(torch.tensor(labels))):
        dataset = rig.cifar(to_tensor)
        dataset.data, dataset.targets = dataset.data[::-1, :20], targets
        rig.assert_same(dataset)
    blank = rig.mnist(to_tensor, 3000, datasets.FashionMNIST)
    blank.data[1:], blank.targets = 0, torch.zeros(3000, dtype=torch.uint8)
    rig.assert_same(blank)
    extended = rig.mnist(to_tensor, 1, datasets.QMNIST)
    extended.targets, extended.compat = torch.tensor([[4, 5]]), True
    rig.assert_same(extended)


def test_subsets_and_concatenations_nest(rig, photos, to_tensor):
    import torch
    from torch.utils.data import Subset, random_split
    from torchvision import datasets, transforms

    other = datasets.ImageFolder(photos.root, transforms.Compose([to_tensor]))
    other.samples = [(path, 5) for path, _ in other.samples[::-1]]
    joined = Subset(photos, [-1, 0, 0]) + random_split(other, [4, 2])[0] + photos
    rig.assert_same(Subset(joined, torch.tensor([12, 3, 2, 1, -7, 6])))
    rig.assert_same(Subset(rig.mnist(to_tensor) + rig.mnist(to_tensor, 2), range(6, 1, -2)))
    with pytest.raises(IndexError):
        rig.native_of(joined).rows([13])


def test_a_dataset_that_might_give_other_results_is_named(rig, photos, to_tensor, monkeypatch):
    import copy

    from PIL import Image
    from torch.utils.data import Subset
    from torchvision import datasets, transforms

    def edited(dataset, **attributes):
        dataset = copy.copy(dataset)
        vars(dataset).update(attributes)
        return dataset

    class Mine(datasets.ImageFolder):
        pass

    path, cifar = photos.samples[0][0], rig.cifar(to_tensor)
    for expected, dataset in {
        "list is not a dataset that": [1, 2],
        "Mine is a subclass of ImageFolder": Subset(Mine(photos.root, to_tensor), [0]),
        "custom loader, open": edited(photos, loader=Image.open),
        "target_transform, abs": edited(photos, target_transform=abs),
        "__getitems__": edited(photos, __getitems__=abs),
        "labels are not all integers": edited(photos, samples=[(path, 1), (path, 0.5)]),
        "not all integers": edited(photos, samples=[(path, True)]),
        "(path, label)": edited(photos, samples=[(path, 1, 2)]),
        "have a path": edited(photos, samples=[(path, 1), (None, 1)]),
        "zero byte": edited(photos, samples=[(path + "\0", 1)]),
        "empty": Subset(photos, []),
        "out of range": Subset(photos, [6]),
        "different transforms": photos + edited(photos, transform=transforms.PILToTensor()),
        "different kinds": photos + cifar,
        "changed its length": edited(photos + photos, cumulative_sizes=[5, 11]),
        "float64 of shape": edited(cifar, data=cifar.data / 2),
        "fewer targets": edited(cifar, targets=[1]),
    }.items():
        assert expected in rig.reason(dataset)

    for owner, name in (
        (datasets.DatasetFolder, "__getitem__"),
        (datasets.folder, "pil_loader"),
        (transforms.functional, "to_tensor"),
        (Image, "open"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, functools.wraps(getattr(owner, name))(lambda *_: None))
            assert f"{name} has been replaced" in rig.reason(photos)


def test_every_edit_is_noticed(rig, photos, to_tensor, monkeypatch):
    from PIL import Image
    from torch.utils.data import Subset
    from torchvision import transforms

    crop = transforms.CenterCrop(5)
    photos.transform = transforms.Compose([crop, to_tensor])
    subset, cifar = Subset(photos, [1, 2]), rig.cifar(to_tensor)
    samples = photos.samples
    for dataset, edit in (
        (photos, lambda: samples.__setitem__(0, (samples[1][0], samples[0][1]))),
        (photos, lambda: samples.__setitem__(0, (samples[0][0], 9))),
        (photos, samples.pop),
        (photos, lambda: setattr(crop, "size", (4, 4))),
        (photos, lambda: monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)),
        (subset, subset.indices.reverse),
        (subset, lambda: photos.transform.transforms.append(abs)),
        (cifar, lambda: cifar.data.__setitem__((4, 31, 31, 2), ~cifar.data[4, 31, 31, 2])),
        (cifar, cifar.targets.reverse),
        (cifar, lambda: setattr(cifar, "data", cifar.data[:, :9])),
    ):
        native = rig.native_of(dataset)
        assert native.is_current(dataset)
        edit()
        assert not native.is_current(dataset)


def test_only_a_few_files_are_opened_before_their_batch(rig, photos, monkeypatch):
    from PIL import JpegImagePlugin

    photos.samples = photos.samples[:1] * 100_000
    opened, original = [], JpegImagePlugin.JpegImageFile._open
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile, "_open", lambda image: opened.append(original(image))
    )
    assert rig.load(photos, batch_size=2)[0][0].shape == (2, 3, 7, 9)
    assert 0 < len(opened) <= 16
