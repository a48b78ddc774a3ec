"""The loaders for PyTorch and JAX over a stream."""

import importlib
import json

import pytest

from tests.python.package import st  # noqa: F401

# isort: split
from tests.python.generated.makers import counting, in_turn, tags


@pytest.fixture(params=["torch", "jax"])
def make(request):
    pytest.importorskip(request.param)
    loader = importlib.import_module(f"stoker.{request.param}").DataLoader
    return lambda pipeline: loader(pipeline, workers=1, device="cpu")


def flat(batches):
    return [number for batch in batches for number in batch["tag"].tolist()]


def test_epochs_advance_and_a_state_dict_resumes(make):
    with make(tags(counting(5, 4), 2, 2)) as loader:
        assert "a stream" in repr(loader.loader)
        for sized in (loader, loader.dataset):
            with pytest.raises(TypeError, match="a stream has no length"):
                len(sized)
        assert flat(list(loader)) == in_turn((5, 4))
        loop = iter(loader)
        taken = flat([next(loop), next(loop)])
        state = json.loads(json.dumps(loader.state_dict()))
    with make(tags(counting(5, 4), 2, 2).steps(9)) as loader:
        assert len(loader) == 9
        loader.load_state_dict(state)
        assert taken + flat(loader) == in_turn((5, 4), 1)
        assert flat(loader) == in_turn((5, 4), 2)


def test_accelerate_prepares_a_stream_and_skips_its_batches():
    accelerate = pytest.importorskip("accelerate")
    from stoker.torch import DataLoader

    accelerator = accelerate.Accelerator(cpu=True)
    try:
        with DataLoader(tags(counting(5, 4), 2, 2), workers=1, device="cpu") as given:
            loader = accelerator.prepare(given)
            assert flat(loader) == in_turn((5, 4))
            assert flat(accelerator.skip_first_batches(loader, 3)) == in_turn((5, 4), 1)[6:]
    finally:
        accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
