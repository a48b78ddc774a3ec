import os
from unittest import mock

import numpy as np
import pytest

from tests.python.package import run_python, st
from tests.python.recipes import captioned, on_host, order, training


@pytest.fixture
def jax(device):
    # Other tests share the GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip("jax")
    if device == "cuda" and module.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return module


@pytest.fixture
def loader_of(jax, device):
    from stoker.jax import DataLoader

    where = "auto" if device == "cuda" else "cpu"
    return lambda pipeline, **options: DataLoader(pipeline, device=where, workers=1, **options)


@pytest.mark.parametrize(("layout", "prefetch"), [("nchw", 0), ("channels_last", None)])
def test_arrays_are_copies_that_may_be_kept(loader_of, images, device, layout, prefetch):
    pipeline = training(images, st.Normalize(dtype="bfloat16", layout=layout)).batch(2, "pad")
    with loader_of(pipeline, prefetch=prefetch) as loader:
        assert loader.loader.device.startswith(device)
        kept = list(loader)
        assert [batch.index.tolist() for batch in loader] == order(pipeline, 1)
    for (pixels, labels), expected in zip(kept, on_host(pipeline), strict=True):
        assert (pixels.dtype.name, labels.dtype.name) == ("bfloat16", "int32")
        assert pixels.device.platform == {"cpu": "cpu", "cuda": "gpu"}[device]
        assert np.array_equal(np.asarray(pixels).astype(np.float32), expected["image"])
        assert labels.tolist() == expected["label"].tolist()


def test_a_copy_that_lags_behind_other_work_reads_its_own_batch(jax, loader_of, images, device):
    pipeline = training(images, batch=1)
    delay = jax.jit(lambda square: jax.lax.fori_loop(0, 8, lambda _, it: it @ it, square))
    square = jax.numpy.eye(8192 if device == "cuda" else 64)
    kept = []
    with loader_of(pipeline, prefetch=2) as loader:
        for pixels, _ in loader:
            kept.append(pixels)
            square = delay(square)
    for pixels, expected in zip(kept, on_host(pipeline), strict=True):
        assert np.array_equal(pixels, expected["image"])


def test_a_batch_goes_through_jit_and_may_be_donated(jax, loader_of, images):
    pipeline = training(images).batch(2, "discard")
    traces = []

    def invert(batch):
        traces.append(batch.fields)
        return 255 - batch["image"], batch["label"] + 1

    step = jax.jit(invert, donate_argnums=0)
    with loader_of(pipeline) as loader:
        results = [step(batch) for batch in loader]
    assert traces == [("image", "label")]
    for (pixels, _), expected in zip(results, on_host(pipeline), strict=True):
        assert np.array_equal(pixels, 255 - expected["image"])


def test_a_batch_is_spread_over_the_mesh_that_is_set(images):
    pytest.importorskip("jax")
    code = f"""
import jax
from tests.python.recipes import on_host, st, training
pipeline = training({str(images)!r})
jax.set_mesh(jax.make_mesh((2,), ("rows",)))
batch = jax.device_put(next(iter(st.jax.DataLoader(pipeline, workers=1))), jax.P("rows"))
assert len(batch["image"].devices()) == 2
assert batch["image"].tolist() == on_host(pipeline)[0]["image"].tolist()
"""
    run_python("-c", code, env={"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"})


def test_text_and_64_bits_come_through(jax, loader_of, captions):
    jax.config.update("jax_enable_x64", True)
    try:
        with loader_of(captioned(captions)) as loader:
            _, (text, tokens, lengths) = loader
        assert (text[0], tokens.shape, lengths.dtype) == (b"no. 4", (3, 6), np.int64)
    finally:
        jax.config.update("jax_enable_x64", False)


def test_jax_imports_a_tensor_of_the_plain_loader(jax, images, device):
    with st.Loader(training(images), device=device, workers=1) as loader:
        batch = next(loader.epoch(0))
    array = jax.dlpack.from_dlpack(batch["image"])
    assert np.array_equal(array, on_host(training(images))[0]["image"])


def test_a_loader_that_is_dropped_finishes_its_copies(loader_of, images):
    loader = loader_of(training(images))
    mark, loan = mock.Mock(**{"is_ready.return_value": False}), mock.Mock()
    loader._copies.add(mark, loan)
    loader._copies.finish(keep=1)
    assert not loan.end.called
    del loader
    assert mark.block_until_ready.called and loan.end.called


def test_an_integer_that_jax_would_wrap_is_an_error(loader_of, tmp_path):
    np.save(tmp_path / "id.npy", np.array([-(2**31), 2**31 - 1, 2**31, 7]))
    pipeline = st.Pipeline(st.Npy(columns={"id": tmp_path / "id.npy"})).field("id").batch(2)
    with loader_of(pipeline) as loader:
        batches = iter(loader)
        assert next(batches)["id"].tolist() == [-(2**31), 2**31 - 1]
        with pytest.raises(st.Error, match=r'"id" holds 2147483648 .*jax_enable_x64'):
            next(batches)
