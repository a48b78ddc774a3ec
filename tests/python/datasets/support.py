"""Ways to make loaders, and to compare their batches."""

import random
from collections.abc import Mapping

import numpy as np
import pytest

from tests.python.package import st

torch = pytest.importorskip("torch")
data = torch.utils.data


def loader_of(dataset, *arguments, **keywords):
    return st.torch.DataLoader(dataset, *arguments, **{"device": "cpu", **keywords})


def batches_of(*arguments, **keywords):
    """It leaves the workers for the next test, which saves their start."""
    return list(loader_of(*arguments, **keywords))


def order_of(batches):
    return [n for batch in batches for n in batch.tolist()]


def seed_everything(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def draw_from_everything():
    return random.random(), np.random.standard_normal(), torch.rand(()).item()


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours.cpu(), theirs.cpu(), rtol=0, atol=0)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif isinstance(theirs, Mapping):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == theirs
