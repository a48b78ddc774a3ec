"""`Map`: what its function gets, and what survives of the source."""

import io
import json
import os
import random
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from tests.python.package import st

# isort: split
from tests.cli import inputs
from tests.python.user_code.support import load, on_host, plain

PHOTOS = 12


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return inputs.make_folder(tmp_path_factory.mktemp("photos"), PHOTOS)


def column(batches, name):
    return [row for batch in plain(batches) for row in batch[name]]


def write_rows(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return st.Manifest(file)


def test_a_mapped_jpeg_is_decoded_like_the_sources_own(tmp_path, device):
    files = {
        f"class{n % 2}/{n}.jpg": inputs.encode(inputs.noise(n, 96, 80), "JPEG") for n in range(8)
    }
    photos = st.ImageFolder(inputs.write_files(tmp_path, files))
    mapped = st.Map(photos, lambda sample: {"photo": sample["image"], "label": sample["label"] + 5})
    options = {"workers": 2, "device": device, "jpeg": "gpu" if device == "cuda" else None}

    def pipeline(source, name):
        ops = st.DecodeImage(), st.RandomResizedCrop(32)
        return st.Pipeline(source).field("image", *ops, from_=name).field("label").batch(4)

    expected = load(pipeline(photos, "image"))
    with st.Loader(pipeline(mapped, "photo"), **options) as loader:
        batches = [on_host(batch) for batch in loader.epoch(0)]
        assert loader.stats().gpu_images == (8 if device == "cuda" else 0)
        assert loader.classes == []
    assert column(batches, "image") == column(expected, "image")
    assert column(batches, "label") == [5] * 4 + [6] * 4


def test_functions_hand_each_other_any_object_and_fields_take_the_last(folder):
    def opened(sample):
        return Image.open(io.BytesIO(sample["image"])), sample["__key__"]

    source = st.Map(st.ImageFolder(folder), opened, columns=["image", "__key__"])
    source = st.Filter(source, lambda pair: not pair[1].startswith("class1"))
    source = st.Map(source, lambda pair: {"gray": pair[0].convert("L"), "name": pair[1]})
    pipeline = st.Pipeline(source).field("gray").field("name", lambda text: len(text.split("/")))
    batches = load(pipeline.field("file", from_="__file__").batch(3), workers=0)
    kept = [0, 1, 2, 3, 8, 9, 10, 11]
    grays = [np.asarray(Image.fromarray(inputs.noise(n)).convert("L")).tolist() for n in kept]
    assert column(batches, "gray") == grays
    assert column(batches, "name") == [2] * 8
    assert column(batches, "file") == [bytes(folder / inputs.name_of(n, PHOTOS)) for n in kept]
    assert (len(source), source[-1]["name"]) == (8, "class2/0011.png")


def test_random_functions_give_the_same_for_any_workers_and_after_a_resume(folder):
    held = np.random.default_rng(), random.Random()

    def draw(sample):
        return {"x": [random.random(), np.random.rand(), *(each.random() for each in held)]}

    pipeline = st.Pipeline(st.Map(st.ImageFolder(folder), draw)).field("x").shuffle().batch(4)
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        batches = [(on_host(batch), batch.state) for n in (0, 1) for batch in loader.epoch(n)]
    whole = [batch for batch, _ in batches]
    assert len(set(np.ravel(column(whole, "x")))) == 2 * PHOTOS * 4
    with st.Loader(pipeline, workers=3, device="cpu") as loader:
        loader.load_state(batches[0][1])
        assert plain([on_host(batch) for n in (0, 1) for batch in loader.epoch(n)]) == plain(
            whole[1:]
        )
    assert not set(column(load(pipeline.seed(1)), "x")[0]) & set(np.ravel(column(whole, "x")))


def counted(function, log):
    def call(sample):
        with open(log, "a") as file:
            file.write(".")
        return function(sample)

    return call


def test_what_the_function_leaves_alone_costs_no_pass(tmp_path):
    rows = [{"ids": [n] * (1 + n % 7), "weight": n % 2, "label": n % 3} for n in range(300)]
    source, log = write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "calls"
    renamed = counted(lambda row: {"tokens": row["ids"], "label": row["label"]}, log)

    def pipeline(source, name, weights):
        fields = st.Pipeline(source).field("ids", st.Pad(), from_=name).field("label")
        return fields.weights(weights).batch_tokens(400)

    for weights in ("weight", "balanced"):
        log.write_text("")
        mapped = pipeline(st.Map(source, renamed), "tokens", weights)
        assert plain(load(mapped)) == plain(load(pipeline(source, "ids", weights)))
        assert 300 < len(log.read_text()) < 500


def test_changed_lengths_and_labels_are_found_by_the_workers(tmp_path):
    def change(row):
        return {"ids": row["ids"][:4], "label": int(row["ids"][0] < 30)}

    rows = [{"ids": [n] * (1 + n % 7), "label": n % 3} for n in range(300)]
    changed = write_rows(tmp_path / "changed.jsonl", map(change, rows))
    mapped = st.Map(write_rows(tmp_path / "rows.jsonl", rows), change, classes=["late", "early"])

    def pipeline(source):
        fields = st.Pipeline(source).field("ids", st.Pad()).field("label")
        return fields.weights("balanced").batch_tokens(64)

    with st.Loader(pipeline(mapped), workers=2, device="cpu") as loader:
        assert loader.classes == ["late", "early"]
        batches = [on_host(batch) for batch in loader.epoch(0)]
    assert plain(batches) == plain(load(pipeline(changed)))
    assert Counter(column(batches, "label"))[1] > 100


def test_balanced_weights_do_not_guess_the_class(folder):
    sizes = st.Map(st.ImageFolder(folder), lambda sample: {"size": len(sample["image"])})
    with pytest.raises(st.PipelineError, match='whether the map\'s column "size" is the class'):
        load(st.Pipeline(sizes).field("size").weights("balanced"))


def test_a_rare_change_is_caught_and_can_be_declared(tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", [{"ids": [n] * (1 + n % 7)} for n in range(300)])

    def lengthen(row):
        return {"ids": [*row["ids"], *[0] * 9 * int(row["ids"][0] == 101)]}

    def pipeline(**keywords):
        mapped = st.Map(source, lengthen, **keywords)
        return st.Pipeline(mapped).field("ids", st.Pad()).batch_tokens(32)

    with pytest.raises(st.SampleError, match=r'length of "ids" is 13.*add "ids" to .*`changes`'):
        load(pipeline())
    assert max(batch["ids"].size for batch in load(pipeline(changes=["ids"]))) <= 32


def test_a_datasets_listing_survives():
    dataset = st.Dataset(
        [([n] * (1 + n % 4), n % 2) for n in range(20)],
        columns=("ids", "y"),
        classes=["even", "odd"],
        targets=[n % 2 for n in range(20)],
        lengths={"ids": [1 + n % 4 for n in range(20)]},
        numbers={"w": [float(n < 10) for n in range(20)]},
    )
    source = st.Map(st.Filter(dataset, lambda row: row["ids"][0] % 3, columns=["ids"]), dict)
    pipeline = st.Pipeline(source).field("ids", st.Pad()).field("y").field("w")
    with st.Loader(pipeline.weights("w").batch_tokens(8), workers=1, device="cpu") as loader:
        assert (loader.samples, loader.classes) == (13, ["even", "odd"])
        batches = [on_host(batch) for batch in loader.epoch(0)]
    assert {row[0] for row in column(batches, "ids")} <= {1, 2, 4, 5, 7, 8}
    assert column(batches, "w") == [1] * 13


def test_a_file_that_changes_under_a_map_is_noticed(tmp_path):
    photos = st.ImageFolder(inputs.make_folder(tmp_path, 6))
    pipeline = st.Pipeline(st.Map(photos, lambda sample: len(sample["image"]))).field("size")
    with st.Loader(pipeline, workers=1, device="cpu", prefetch=1) as loader:
        file = tmp_path / inputs.name_of(5, 6)
        file.write_bytes(b"another")
        os.utime(file)
        with pytest.raises(st.SampleError, match="has changed"):
            [batch.step for batch in loader.epoch(0)]


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (lambda sample: sample["imgae"], {}, r"failed on all 8 .*0000\.png: KeyError: 'imgae'"),
        (lambda sample: None, {}, "returned None"),
        (dict, {"columns": ["lable"]}, r'source\.columns: .*did you mean "label"'),
        (dict, {"changes": ["lable"]}, r'source\.changes: .*did you mean "label"'),
    ],
)
def test_mistakes_refuse_the_loader(folder, function, keywords, message):
    pipeline = st.Pipeline(st.Map(st.ImageFolder(folder), function, **keywords)).field("label")
    with pytest.raises(st.PipelineError, match=message):
        load(pipeline)


def test_wrong_arguments_and_the_daemon_are_refused(folder):
    photos = st.ImageFolder(folder)
    with pytest.raises(TypeError, match="something to call"):
        st.Map(len, photos)
    with pytest.raises(TypeError, match="expected a source"):
        st.Filter(str(folder), bool)
    with pytest.raises(st.PipelineError, match="daemon: a Python dataset or function"):
        load(st.Pipeline(st.Map(photos, dict)).field("label"), daemon=folder / "socket")
