import copy
import enum
import inspect
import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from tests.cli import inputs
from tests.conftest import ROOT
from tests.python.package import st
from tests.python.recipes import order, training

EXAMPLES = ROOT / "examples"


def test_builders_give_the_pipelines_of_the_example_files():
    modern = (
        st.Pipeline(st.ImageFolder(EXAMPLES / "imagenet/train"))
        .field(
            "image",
            st.DecodeImage(),
            st.RandomResizedCrop(224),
            st.RandomFlip(),
            st.TrivialAugment(interpolation="bilinear"),
            st.Normalize(dtype="bfloat16"),
            st.RandomErasing(0.1),
        )
        .field("label")
        .batch_ops(
            st.OneOf([st.MixUp(0.2, label_smoothing=0.1), st.CutMix(1, label_smoothing=0.1)])
        )
        .batch(256, "discard")
        .shuffle()
        .seed(42)
    )
    assert modern == st.Pipeline.from_file(EXAMPLES / "imagenet_modern.json") != modern.seed(43)

    moves = [st.Resize(448), st.RandomCrop(480, pad_if_needed=True), st.RandomFlip()]
    colours = [st.ColorJitter(0.3, 0.3, 0.3), st.Normalize(dtype="bfloat16")]
    masks = (
        st.Pipeline(st.Manifest(EXAMPLES / "segmentation/train.csv", files=["image", "mask"]))
        .field(st.Field("image", ops=[st.DecodeImage(), *moves, *colours]))
        .field("mask", st.DecodeImage("unchanged"), follow="image", fill=255)
        .batch(32, "discard")
        .shuffle()
        .seed(42)
    )
    assert masks == st.Pipeline.from_file(EXAMPLES / "segmentation.json")


def test_a_builder_keeps_the_settings_that_it_is_not_given():
    plain = st.Pipeline(st.ImageFolder("train")).field("label")
    changed = plain.batch(4, "discard").on_error("mask", 0.5).batch(8).on_error("replace")
    assert changed == plain.batch(8, "discard").on_error("replace", 0.5)


def test_the_other_builders_write_their_keys():
    pipeline = (
        st.Pipeline(st.Npy({"a": ["/x.npy", Path("/y.npy")], "b": b"/z.npy"}))
        .field("tokens", st.Pad(-1, length=None), from_="a")
        .subset(st.Split(from_=0.25, seed=2**63))
        .weights("b")
        .shuffle(st.BlockShuffle(8))
        .batch_tokens(st.TokenBudget(99, ["tokens"], 64, {"tokens": "b"}), "discard")
        .on_error("mask", 0.5)
        .limits(st.Limits(jpeg_scans=3))
    )
    written = json.loads(pipeline.to_json())
    assert written["source"]["columns"] == {"a": ["/x.npy", "/y.npy"], "b": "/z.npy"}
    assert written["fields"]["tokens"]["from"] == "a"
    assert written["subset"] == {"from": 0.25, "to": 1, "seed": 2**63}
    assert (written["weights"], written["shuffle"]) == ("b", {"block": 8})
    budget = {"max": 99, "fields": ["tokens"], "window": 64, "lengths": {"tokens": "b"}}
    assert (written["batch_tokens"], written["last_batch"]) == (budget, "discard")
    assert (written["on_error"], written["max_error_rate"]) == ("mask", 0.5)
    assert written["limits"]["jpeg_scans"] == 3
    assert pickle.loads(pickle.dumps(pipeline)) == pipeline == copy.deepcopy(pipeline)
    assert {pipeline: 1}[st.Pipeline.from_json(pipeline.to_json())] == 1


@pytest.mark.parametrize(("header", "base"), [("ops", "Op"), ("sources", "Source")])
def test_every_source_and_op_of_the_headers_has_a_class(header, base):
    text = (ROOT / f"include/stoker/{header}.hpp").read_text()
    structs = re.findall(r"^struct (\w+) {", text, re.MULTILINE)
    assert structs
    assert [name for name in structs if not issubclass(getattr(st, name), getattr(st, base))] == []


def test_positional_arguments_are_in_the_order_of_torchvision():
    theirs = pytest.importorskip("torchvision.transforms.v2")
    renamed = {
        "RandomFlip": "RandomHorizontalFlip",
        "TrivialAugment": "TrivialAugmentWide",
        "PadEdges": "Pad",
    }
    names = "Resize CenterCrop RandomCrop RandomResizedCrop RandomVerticalFlip ColorJitter"
    names += " RandomGrayscale GaussianBlur RandomSolarize RandAugment RandomErasing Normalize"
    names += " RandomPosterize RandomInvert RandomAutocontrast RandomEqualize RandomAdjustSharpness"
    names += " RandomAffine AutoAugment RandomShortestSize ScaleJitter RandomZoomOut"
    names += " RandomIoUCrop RandomPhotometricDistort"
    for name in [*names.split(), *renamed]:
        ours = list(inspect.signature(getattr(st, name)).parameters)
        known = list(inspect.signature(getattr(theirs, renamed.get(name, name))).parameters)
        shared = [each for each in ours if each in known]
        assert shared == ours[: len(shared)] == known[: len(shared)] != [], name
    assert st.Resize(8, theirs.InterpolationMode.BICUBIC).interpolation == "bicubic"


def test_arguments_take_the_values_of_other_libraries():
    mode = enum.Enum("Mode", {"FAST": "nearest"})
    assert st.Resize(np.array([3, 4]), mode.FAST, np.uint8(9)) == st.Resize((3, 4), "nearest", 9)
    assert st.Normalize(np.float32(0.5), 1, np.float16) == st.Normalize(0.5, 1.0, "float16")
    assert st.Cast(np.dtype("int32")).dtype == "int32"
    assert st.DecodeImage(exif=np.True_).exif is True
    source = st.Pipeline(st.ImageFolder("/x"))
    assert source.batch(np.int64(4)).seed(np.uint64(2**64 - 1)) == source.batch(4).seed(2**64 - 1)
    for indices in (range(3), np.arange(3, dtype=np.uint8), iter([0, 1, 2]), np.arange(6)[:3]):
        assert source.subset(indices) == source.subset([0, 1, 2]) != source


def test_values_show_themselves_and_do_not_change(images):
    crop = st.RandomResizedCrop(224, scale=[0.5, 1])
    assert repr(crop) == "RandomResizedCrop(size=224, scale=(0.5, 1.0))"
    assert crop == pickle.loads(pickle.dumps(crop)) == eval(repr(crop), vars(st))
    assert crop.ratio == (3 / 4, 4 / 3)
    with pytest.raises(AttributeError, match="cannot be changed"):
        crop.size = 1
    assert repr(training(images)) == (
        f"<stoker.Pipeline: image_folder '{images}'; image (decode_image, random_resized_crop, "
        "random_flip); label; batches of 4; shuffled by seed 7>"
    )


def test_names_that_are_not_utf8_come_and_go(tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    inputs.write_files(tmp_path / odd, {f"{odd}/{odd}.png": inputs.encode(inputs.noise(0))})
    pipeline = training(tmp_path / odd)
    with st.Loader(pipeline, device="cpu", workers=1) as loader:
        assert (loader.classes, loader.key(0)) == ([odd], f"{odd}/{odd}.png")
    with pytest.raises(st.PipelineError, match="not UTF-8"):
        pickle.dumps(pipeline)
    assert "not UTF-8" in repr(pipeline)


def test_a_subset_keeps_its_order(images):
    assert order(training(images).shuffle(False).subset([9, 2, 20])) == [[9, 2, 20]]


def test_a_second_subset_counts_within_the_first(images):
    narrowed = training(images).shuffle(False).subset([9, 2, 20]).subset([2, 0])
    assert order(narrowed) == [[20, 9]]
    assert st.Pipeline.from_json(narrowed.to_json()) == narrowed


MISTAKES = {
    "st.Resize(8, interpolaton='x')": (TypeError, 'did you mean "interpolation"'),
    "st.Resize()": (TypeError, r"Resize\(size, .*missing"),
    "st.CenterCrop(1, 2)": (TypeError, "too many positional"),
    "st.Resize([8, 'a'])": (TypeError, r"Resize: size\[1\]: expected a whole number, found 'a'"),
    "st.Resize(8.5)": (TypeError, "size: expected a whole number"),
    "st.Resize(2**40)": (st.PipelineError, "size: expected a whole number from"),
    "st.Resize(8, 'hamming')": (st.PipelineError, 'one of "bilinear", "bicubic", "nearest"'),
    "st.RandomErasing(scale=[1])": (TypeError, "scale: expected two numbers"),
    "st.Manifest('a', files='path')": (TypeError, "files: expected a list"),
    "st.ImageFolder(None)": (TypeError, "path: expected a path"),
    "st.Pipeline('train')": (TypeError, "expected a source"),
    "st.Pipeline(st.WebDataset('ftp://a/b.tar'))": (st.PipelineError, "is a URL"),
    "st.Pipeline.from_json('{')": (st.PipelineError, "line 1"),
    "source.field('image', st.DecodeImage)": (TypeError, r"call it, as in DecodeImage\(\)"),
    "source.field('image', st.MixUp())": (TypeError, "expected an op"),
    "source.field('a', st.Normalize(), st.Resize(8))": (st.PipelineError, r"ops\[1\]"),
    "source.field('a', st.RandomFlip(float('nan')))": (st.PipelineError, r"ops\[0\].p"),
    "source.batch_ops(st.Pad())": (TypeError, "expected MixUp, CutMix or OneOf"),
    "source.batch(0)": (ValueError, "batch_size: expected a number from 1"),
    "source.batch(4, True)": (st.PipelineError, 'last: expected one of "keep"'),
    "source.shuffle(42)": (TypeError, "shuffle: expected True or False"),
    "source.seed(-1)": (st.PipelineError, "seed: expected a whole number from 0"),
    "source.subset(np.ones(3, bool))": (TypeError, "flatnonzero"),
    "source.subset(0.5)": (TypeError, "expected a Split"),
    "source.subset([])": (st.PipelineError, "the list is empty"),
    "st.Loader(source, worker=1)": (TypeError, 'did you mean "workers"'),
    "st.Loader(source, workers=-1)": (st.PipelineError, "workers: expected a number from 0"),
    "st.Loader(source, memory=-1)": (st.PipelineError, "memory: expected a whole number from 0"),
    "st.Loader(source, device='tpu')": (st.PipelineError, 'device: expected "auto"'),
    "st.Loader(source, shard=1)": (TypeError, "expected a Shard"),
    "st.Loader(source, shard=(2, 2))": (st.PipelineError, "shard.rank"),
    "st.Loader(source, interrupt=True)": (TypeError, "expected a function"),
    "st.Loader(source.field('label'), device='cpu')": (st.PipelineError, "/no/such/folder"),
    "st.Loader(3)": (TypeError, "expected a Pipeline"),
}


@pytest.mark.parametrize("code", MISTAKES)
def test_a_mistake_is_named(code):
    kind, words = MISTAKES[code]
    source = st.Pipeline(st.ImageFolder("/no/such/folder"))
    with pytest.raises(kind, match=words):
        eval(code, {"st": st, "np": np, "source": source})
