"""`len` and indexing of built-in sources, and the columns that hold names."""

import pickle

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.cli import inputs
from tests.python.user_code.support import load, plain


def test_a_source_gives_its_length_and_its_stored_samples(tmp_path):
    photos = st.ImageFolder(inputs.make_folder(tmp_path, 6))
    expected = [{"image": inputs.encode(inputs.noise(n)), "label": n // 2} for n in range(6)]
    assert (len(photos), photos[-2], photos[np.int64(1)]) == (6, expected[4], expected[1])
    assert list(photos) == list(pickle.loads(pickle.dumps(photos))) == expected
    assert photos == st.ImageFolder(tmp_path)
    with pytest.raises(IndexError, match="no sample 6 among 6"):
        photos[6]
    (tmp_path / inputs.name_of(3, 6)).unlink()
    with pytest.raises(st.SampleError, match=r"0003\.png"):
        photos[3]


def test_text_and_tensors_have_their_types(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"text": "caf\\u00e9", "ids": [[1, 2]], "x": 0.5}\n')
    row = st.Manifest(tmp_path / "rows.jsonl")[0]
    assert (row["text"], row["ids"].tolist(), row["x"]) == ("caf\u00e9", [[1, 2]], 0.5)


def test_a_source_is_listed_only_when_it_is_looked_at(tmp_path):
    absent = st.ImageFolder(tmp_path / "absent")
    assert absent
    with pytest.raises(st.PipelineError, match="absent"):
        len(absent)


def test_a_batch_carries_names(tmp_path):
    inputs.write_files(tmp_path, {"a.png": inputs.encode(inputs.noise(0)), "b.png": b"broken"})
    (tmp_path / "rows.csv").write_text("id,file\nx,b.png\ny,a.png\n")
    listed = st.Pipeline(st.Manifest(tmp_path / "rows.csv", files=["file"]))
    listed = listed.field("file", st.DecodeImage()).field("__file__").on_error("mask").batch(2)
    assert load(listed)[0]["__file__"] == [b"", bytes(tmp_path / "a.png")]

    named = st.Pipeline(st.ImageFolder(tmp_path)).field("name", from_="__key__").batch(2)
    assert load(named, workers=0)[0]["name"] == [b"a.png", b"b.png"]
    with st.Loader(named, workers=0, device="cpu") as loader:
        state = loader.state()
    with st.Loader(st.Pipeline(st.ImageFolder(tmp_path)).field("image"), workers=0) as loader:
        loader.load_state(state)


def test_a_datasets_own_key_comes_first_and_it_has_no_files():
    own = st.Pipeline([{"__key__": "mine"}]).field("__key__")
    assert load(own)[0]["__key__"] == [b"mine"]
    pairs = st.Pipeline([(1, 2)]).field("a").field("b")
    expected = {"a": [1], "b": [2], "__key__": [b"sample 0"], "index": [0]}
    assert plain(load(pairs.field("__key__"))) == [expected]
    with pytest.raises(st.SampleError, match="not a file of its own"):
        load(pairs.field("__file__"))
