"""Runs the code in the manual's pages about Python, for two epochs where it says 90."""

import inspect
import re
import sys
import types

import pytest

from tests.conftest import ROOT
from tests.data.sources.writers import image_record
from tests.python.package import st

WHOLE_SET = [(23, 3, 224, 224), (23,)]


@pytest.fixture
def run_page(images, tmp_path, monkeypatch):
    """Returns the page's variables, with the shapes that `train_step` was given in `steps`."""
    (tmp_path / "imagenet").mkdir()
    (tmp_path / "imagenet/train").symlink_to(images)
    monkeypatch.chdir(tmp_path)

    def run(name):
        page = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", page)
        page.steps = []
        page.train_step = lambda *tensors: page.steps.append([tuple(t.shape) for t in tensors])
        text = (ROOT / "docs" / name).read_text()
        for code in re.findall(r"^```python\n(.*?)^```$", text, re.M | re.S):
            exec(re.sub(r"\b90\)", "2)", code), vars(page))
        return page

    return run


def first_batch(pipeline):
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        batch = next(loader.epoch(0))
        return {name: batch.to_host(name).tolist() for name in batch.fields}


def test_python(run_page, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    assert run_page("reference/python.md").steps == [WHOLE_SET] * 4


def test_python_code(run_page, images):
    page = run_page("reference/python-code.md")
    ops = (st.DecodeImage(), st.RandomResizedCrop(224), st.RandomFlip(), st.Normalize())
    built_in = st.Pipeline(st.ImageFolder(images)).field("image", *ops).field("label")
    assert first_batch(page.train) == first_batch(built_in.shuffle().batch(256))
    assert first_batch(page.texts) == {"ids": [[1, 2, 0], [1, 2, 3]], "ids_length": [2, 3]}


def test_from_pytorch(run_page):
    pytest.importorskip("torchvision")
    assert run_page("getting-started/from-pytorch.md").steps == [WHOLE_SET] * 2


def test_from_pytorch_has_a_row_for_each_argument():
    torch = pytest.importorskip("torch")
    text = (ROOT / "docs/getting-started/from-pytorch.md").read_text()
    table = text[text.index("### Arguments") : text.index("### Samplers")]
    named = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))
    assert set(named) == set(inspect.signature(torch.utils.data.DataLoader).parameters)


def test_from_gluon(run_page, images, tmp_path):
    photo = next(images.glob("*/*.png")).read_bytes()
    (tmp_path / "train.rec").write_bytes(image_record(1, photo) * 200)
    # Only what the first epoch rolls over fills a batch.
    assert run_page("getting-started/from-gluon.md").steps == [[(256, 3, 224, 224), (256,)]]
