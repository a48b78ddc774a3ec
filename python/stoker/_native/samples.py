"""Reads the samples of one torchvision dataset from the attributes that its `__getitem__` reads."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._native.stock import UnsupportedError, describe, is_stock_function

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Samples:
    images: list[Any] | Array
    """The paths of files, or uint8 pixels as N x H x W x C. Pixels are the dataset's own memory."""

    labels: Array
    """In the dtype that `default_collate` would give them."""


def integers(given: Any, what: str) -> Array:
    """Converts a sequence of integers, and keeps the dtype in which PyTorch would collate them."""
    torch = sys.modules["torch"]
    array: Array | None = None
    if type(given) is torch.Tensor:
        if given.device.type == "cpu" and not given.is_floating_point():
            array = given.detach().numpy()
    elif type(given) in (np.ndarray, np.memmap):
        array = np.asarray(given)
    elif type(given) is range:
        array = np.arange(given.start, given.stop, given.step)
    elif type(given) in (list, tuple):
        array = _integers_in_list(given)
    if array is None or array.ndim != 1 or array.dtype.kind not in "iu" or array.dtype == np.uint64:
        raise UnsupportedError(f"{what} are not all integers of one type")
    return array


def _integers_in_list(given: Any) -> Array | None:
    kinds = set(map(type, given))
    if kinds == {sys.modules["torch"].Tensor}:
        forms = {(each.dtype, each.shape, each.device.type) for each in given}
        return integers(sys.modules["torch"].stack(given), "tensors") if len(forms) == 1 else None
    dtypes = {
        np.dtype(kind) if kind is int or issubclass(kind, np.integer) else None for kind in kinds
    }
    if len(dtypes) > 1 or any(dtype is None for dtype in dtypes):
        return None
    try:
        return np.fromiter(given, dtypes.pop() if dtypes else np.int64, len(given))
    except OverflowError:
        return None


def _of_folder(dataset: Any) -> Samples:
    folder = sys.modules["torchvision.datasets.folder"]
    loader = dataset.loader
    if loader not in (folder.default_loader, folder.pil_loader) or not is_stock_function(loader):
        raise UnsupportedError(f"the dataset has a custom loader, {describe(loader)}")
    backend = sys.modules["torchvision"].get_image_backend()
    if loader is folder.default_loader and backend != "PIL":
        raise UnsupportedError(f"torchvision's image backend is {backend}")
    samples = dataset.samples
    if (
        type(samples) not in (list, tuple)
        or not set(map(type, samples)) <= {tuple, list}
        or not set(map(len, samples)) <= {2}
    ):
        raise UnsupportedError("the dataset's samples are not a list of (path, label)")
    paths = list(map(operator.itemgetter(0), samples))
    return Samples(paths, integers(list(map(operator.itemgetter(1), samples)), "the labels"))


def _of_arrays(pixels: Array, labels: Array) -> Samples:
    is_color = pixels.ndim == 4 and pixels.shape[3] == 3
    if pixels.dtype != np.uint8 or not (is_color or pixels.ndim == 3):
        raise UnsupportedError(f"the dataset's data is {pixels.dtype} of shape {pixels.shape}")
    if len(labels) < len(pixels):
        raise UnsupportedError("the dataset has fewer targets than images")
    return Samples(pixels if is_color else pixels[..., None], labels[: len(pixels)])


def _of_cifar(dataset: Any) -> Samples:
    if type(dataset.data) not in (np.ndarray, np.memmap):
        raise UnsupportedError(f"the dataset's data is a {describe(dataset.data)}, not an array")
    return _of_arrays(np.asarray(dataset.data), integers(dataset.targets, "the targets"))


def _of_mnist(dataset: Any, targets: Any = None) -> Samples:
    torch, data = sys.modules["torch"], dataset.data
    is_tensor = type(data) is torch.Tensor and data.device.type == "cpu"
    if not is_tensor or data.dtype != torch.uint8 or data.ndim != 3:
        raise UnsupportedError("the dataset's data is not a uint8 tensor of gray images")
    labels = integers(dataset.targets if targets is None else targets, "the targets")
    return _of_arrays(data.numpy(), labels.astype(np.int64))


def _of_qmnist(dataset: Any) -> Samples:
    if not dataset.compat or getattr(dataset.targets, "ndim", 0) != 2:
        raise UnsupportedError("QMNIST's targets are not single labels")
    return _of_mnist(dataset, dataset.targets[:, 0])


READERS: dict[str, Callable[[Any], Samples]] = {
    "torchvision.datasets.folder.ImageFolder": _of_folder,
    "torchvision.datasets.folder.DatasetFolder": _of_folder,
    "torchvision.datasets.imagenet.ImageNet": _of_folder,
    "torchvision.datasets.cifar.CIFAR10": _of_cifar,
    "torchvision.datasets.cifar.CIFAR100": _of_cifar,
    "torchvision.datasets.mnist.MNIST": _of_mnist,
    "torchvision.datasets.mnist.FashionMNIST": _of_mnist,
    "torchvision.datasets.mnist.KMNIST": _of_mnist,
    "torchvision.datasets.mnist.EMNIST": _of_mnist,
    "torchvision.datasets.mnist.QMNIST": _of_qmnist,
}
"""By the full name of a dataset's exact type."""
