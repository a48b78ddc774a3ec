"""A Hugging Face dataset as a pipeline's source, compared with the rows that it gives itself."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import noise
from tests.python.package import st

datasets = pytest.importorskip("datasets")

NAMES = ["cat", "dog", "fox"]


def file_of(number, mode="RGB", codec="JPEG", orientation=None):
    exif = Image.Exif()
    if orientation is not None:
        exif[0x0112] = orientation
    file = io.BytesIO()
    Image.fromarray(noise(number, 24, 16)).convert(mode).save(file, codec, exif=exif)
    return file.getvalue()


def dataset_of(images):
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=NAMES)}
    columns = {"image": images, "label": [n * n % 3 for n in range(len(images))]}
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


def stored(*files):
    return [{"bytes": file, "path": None} for file in files]


@pytest.fixture
def photos(tmp_path):
    """Every way to store an image, and every kind that needs converting or turning."""
    (tmp_path / "a.jpg").write_bytes(file_of(6, orientation=8))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.jpg", file_of(7))
    files = [file_of(0), file_of(1, "L"), file_of(2, "CMYK"), file_of(3, orientation=6)]
    files += [file_of(4, "RGBA", "PNG"), file_of(5, "P", "PNG")]
    paths = [str(tmp_path / "a.jpg"), f"zip://b.jpg::{tmp_path}/b.zip"]
    return dataset_of(stored(*files) + [{"bytes": None, "path": path} for path in paths])


def pipeline_of(source, *ops):
    return st.Pipeline(source).field("image", st.DecodeImage(), *ops).field("label").batch(1)


def load(pipeline, workers=0):
    with st.Loader(pipeline, device="cpu", workers=workers) as loader:
        rows = [(b.to_host("image")[0], b.to_host("label").item()) for b in loader.epoch(0)]
        return [(image.tolist(), label) for image, label in rows], loader.classes


def rows_of(dataset):
    return [(np.asarray(row["image"].convert("RGB")).tolist(), row["label"]) for row in dataset]


def test_images_are_those_of_datasets_and_pillow_never_opens_them(photos, monkeypatch):
    expected = rows_of(photos)
    monkeypatch.setattr(Image, "open", None)
    assert load(pipeline_of(photos)) == (expected, NAMES)
    assert load(pipeline_of(photos.with_format("numpy"))) == (expected, NAMES)
    assert photos.features["image"].decode


def test_a_filter_leaves_the_images_as_they_are_stored(photos, monkeypatch):
    expected = [row for row in rows_of(photos) if row[1] == 0]
    monkeypatch.setattr(Image, "open", None)
    cats = st.Filter(photos, lambda row: row["label"] == 0, columns=["label"])
    assert load(pipeline_of(cats)) == (expected, NAMES)


def test_views_keep_their_rows(photos, tmp_path):
    torch = pytest.importorskip("torch")
    views = [
        photos.select([7, 3, 3, 0]),
        photos.shuffle(seed=1).filter(lambda label: label == 1, input_columns="label"),
        photos.cast_column("image", datasets.Image(mode="L")),
        torch.utils.data.Subset(photos.shuffle(seed=2), [5, -1, 2]),
    ]
    for view in views:
        assert load(pipeline_of(view)) == (rows_of(view[n] for n in range(len(view))), NAMES)
    photos.select(range(6)).save_to_disk(tmp_path / "saved")
    view = datasets.load_from_disk(tmp_path / "saved").shuffle(seed=3)
    assert load(pipeline_of(view), workers=1) == (rows_of(view), NAMES)


def test_a_transform_is_run_on_what_it_expects(photos, monkeypatch):
    def mirror(rows):
        images = [image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for image in rows["image"]]
        return {"image": images, "label": [2 - label for label in rows["label"]]}

    view = photos.with_transform(mirror).shuffle(seed=1)
    assert load(pipeline_of(view)) == (rows_of(view), [])
    assert load(pipeline_of(st.Dataset(view, classes=NAMES[::-1])))[1] == NAMES[::-1]

    def renumber(rows):
        return {"label": [label + 5 for label in rows["label"]]}

    view = photos.with_transform(renumber, columns=["label"], output_all_columns=True)
    expected = rows_of(view)
    monkeypatch.setattr(Image, "open", None)
    assert load(pipeline_of(view)) == (expected, [])


def test_a_column_that_is_not_decoded_is_not_turned():
    file = file_of(0, orientation=6)
    raw = dataset_of(stored(file)).cast_column("image", datasets.Image(decode=False))
    assert load(pipeline_of(raw))[0] == [(np.asarray(Image.open(io.BytesIO(file))).tolist(), 0)]


def test_each_part_of_a_mixture_is_turned_as_it_would_be_alone(photos):
    file = file_of(0, orientation=6)
    raw = dataset_of(stored(file)).cast_column("image", datasets.Image(decode=False))
    rows, _ = load(pipeline_of(st.Mixture([("photos", photos), ("raw", raw)])))
    unturned = np.asarray(Image.open(io.BytesIO(file))).tolist(), 0
    assert sorted(rows) == sorted([*rows_of(photos), unturned])


def test_missing_and_broken_images_are_bad_samples():
    dataset = dataset_of([*stored(file_of(0), file_of(1)[:300]), None])
    pipeline = pipeline_of(dataset, st.Resize((8, 8))).batch(3).on_error("mask")
    with st.Loader(pipeline, device="cpu", workers=0) as loader:
        batch = next(loader.epoch(0))
    assert batch.index.tolist() == [0, -1, -1]
    assert "holds no image" in batch.errors[1].message


def test_the_classes_are_those_of_the_labels_that_are_read():
    kinds = {"fine": ["a", "b", "c"], "coarse": ["x", "y"]}
    features = {name: datasets.ClassLabel(names=names) for name, names in kinds.items()}
    columns = {"fine": [0, 1, 2, 2] * 2, "coarse": [0] * 7 + [1]}
    dataset = datasets.Dataset.from_dict(columns, features=datasets.Features(features))

    def look(pipeline):
        with st.Loader(pipeline.batch(8), device="cpu", workers=0) as loader:
            return loader.classes, sorted(next(loader.epoch(0)).to_host("coarse").tolist())

    coarse = st.Pipeline(dataset.shuffle(seed=0)).field("coarse")
    assert look(coarse.weights("balanced")) == (["x", "y"], [0] * 4 + [1] * 4)
    assert look(coarse.field("fine"))[0] == []


def test_the_gpu_decodes_the_stored_jpegs(gpu):
    dataset = dataset_of(stored(*(file_of(n, ["RGB", "L"][n % 2]) for n in range(4))))
    pipeline = pipeline_of(dataset, st.CenterCrop((16, 24))).batch(4)
    with st.Loader(pipeline, device="cuda", jpeg="gpu", workers=1) as loader:
        images = next(loader.epoch(0)).to_host("image")
        assert loader.stats().gpu_images >= 4
    assert images.tolist() == [image for image, _ in rows_of(dataset)]


def test_a_column_that_only_a_filter_of_a_mixture_reads_is_kept():
    dataset = datasets.Dataset.from_dict({"x": [1, 2, 3], "score": [9, 0, 9]})
    kept = st.Filter(st.Mixture([("a", dataset)]), lambda row: row["score"] > 0, ["score"])
    with st.Loader(st.Pipeline(kept).field("x").batch(2), device="cpu", workers=0) as loader:
        assert next(loader.epoch(0)).to_host("x").tolist() == [1, 3]
