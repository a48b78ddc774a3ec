"""Python functions as ops."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.python.package import st

# isort: split
from tests.python.user_code.support import load, plain

TEXTS = ["the cat", "", "un caf\u00e9 the cat", "cat"]


def test_a_tokeniser_and_pad_give_padded_ids(tmp_path, device):
    manifest = tmp_path / "texts.jsonl"
    manifest.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    vocabulary = {"the": 1, "cat": 2, "un": 3, "caf\u00e9": 4}

    def tokenize(text):
        return [vocabulary[word] for word in text.split()]

    declared = st.Function(tokenize, returns="int32", shape=[None])
    for source, op, dtype in (
        (st.Manifest(manifest), tokenize, "int64"),
        (TEXTS, declared, "int32"),
    ):
        (batch,) = load(st.Pipeline(source).field("text", op, st.Pad()).batch(4), device=device)
        assert batch["text"].tolist() == [[1, 2, 0, 0], [0] * 4, [3, 4, 1, 2], [2, 0, 0, 0]]
        assert batch["text"].dtype == dtype
        assert batch["text_length"].tolist() == [2, 0, 4, 1]


def test_numbers_give_the_lengths_of_what_a_function_makes():
    source = st.Dataset(["a" * n for n in range(1, 9)], numbers={"size": range(1, 9)})
    pipeline = st.Pipeline(source).field("text", str.encode, list, st.Pad())
    batches = load(pipeline.batch_tokens(st.TokenBudget(12, lengths={"text": "size"})))
    assert all(batch["text"].size <= 12 for batch in batches)
    assert sorted(n for batch in batches for n in batch["text_length"]) == list(range(1, 9))


def test_functions_go_before_between_and_after_built_in_ops():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    ops = (lambda data: data[::-1], st.DecodeImage(), Image.fromarray, ImageOps.invert)
    pipeline = st.Pipeline([file.getvalue()[::-1]]).field("x", *ops, st.CenterCrop(4))
    np.testing.assert_array_equal(load(pipeline)[0]["x"][0], 255 - pixels[1:5, 2:6])


def test_a_function_is_given_what_the_column_holds():
    def kind(takes=None):
        return st.Function(lambda value: type(value).__name__, takes=takes, returns=str)

    pipeline = st.Pipeline([{"text": "a", "raw": b"a", "number": 1, "row": [1.5]}])
    for name in ("text", "raw", "number", "row"):
        pipeline = pipeline.field(name, kind())
    (batch,) = plain(load(pipeline.field("told", kind(bytes), from_="text")))
    assert [batch[name] for name in ("text", "raw", "number", "row", "told")] == [
        [word] for word in (b"str", b"bytes", b"int64", b"ndarray", b"bytes")
    ]


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (
            lambda raw: {"input_ids": [1]},
            r"returned a dict; return one of its values, \['input_ids",
        ),
        (lambda raw: raw, r"Function\(function, returns=bytes\)"),
        (lambda raw: None, "the function's result is a NoneType"),
        (st.Function(len, takes=str), r"not UTF-8 at byte 0 .*takes=bytes"),
        (st.Function(lambda raw: 0.5, returns="int32"), r"it returned float64 \[\]"),
        (lambda raw: 1 // 0, r"(?s)ZeroDivisionError.*1 // 0"),
    ],
)
def test_a_function_that_goes_wrong_is_explained(op, message):
    with pytest.raises(st.SampleError, match=message):
        load(st.Pipeline([b"\xff"]).field("x", op))


def test_wrong_arguments_are_refused_at_once():
    with pytest.raises(TypeError, match="something to call"):
        st.Function(3)
    with pytest.raises(TypeError, match="returns: expected str, bytes or one of"):
        st.Function(len, returns=int)
    with pytest.raises(TypeError, match="needs a dtype"):
        st.Function(len, shape=[3])
    with pytest.raises(TypeError, match=r"call it, as in DecodeImage\(\)"):
        st.Pipeline([1]).field("x", st.DecodeImage)
