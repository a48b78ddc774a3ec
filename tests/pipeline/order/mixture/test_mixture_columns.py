"""What a mixture makes of parts whose columns, types or classes differ."""

import json

import numpy as np
import pytest

from tests.cli.inputs import encode, noise, write_files
from tests.data.sources.writers import write_tar
from tests.pipeline.order.mixture.rig import load
from tests.python.package import st


def everything(pipeline):
    """One batch with a whole epoch, in the order of the samples' indices."""
    with load(pipeline.batch(1000)) as loader:
        batch = next(loader.epoch(0))
        order = batch.index.argsort()
        return {name: batch.to_host(name)[order] for name in batch.fields}, loader.classes


@pytest.fixture
def arrays(tmp_path):
    def mix(*arrays):
        for number, array in enumerate(arrays):
            np.save(tmp_path / f"{number}.npy", array)
        parts = [(f"p{n}", st.Npy({"x": tmp_path / f"{n}.npy"})) for n in range(len(arrays))]
        return st.Pipeline(st.Mixture(parts))

    return mix


@pytest.fixture
def folders(tmp_path):
    def make(**classes):
        """The picture of a class is as wide as the class's name is long."""
        for part, names in classes.items():
            files = {f"{name}/0.png": encode(noise(0, len(name), 5)) for name in names}
            write_files(tmp_path / part, files)
        return [(part, st.ImageFolder(tmp_path / part)) for part in classes]

    return make


@pytest.fixture
def manifests(tmp_path):
    def make(labels, *tables):
        for number, rows in enumerate(tables):
            (tmp_path / f"{number}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        files = [tmp_path / f"{number}.jsonl" for number in range(len(tables))]
        return [(file.stem, st.Manifest(file, labels=labels)) for file in files]

    return make


@pytest.mark.parametrize(
    ("one", "other"),
    [("uint16", "int32"), ("uint16", "int16"), ("uint32", "int8"), ("float16", "float32")],
)
def test_numbers_get_a_type_that_holds_them_all(arrays, one, other):
    info = np.iinfo if "int" in one else np.finfo
    first, second = (np.array([info(each).min, info(each).max], each) for each in (one, other))
    found = everything(arrays(first, second).field("x"))[0]["x"]
    assert found.dtype == np.promote_types(one, other)
    assert found.tolist() == first.tolist() + second.tolist()


def test_rows_of_different_lengths_can_be_padded_and_their_tokens_are_counted(arrays):
    pipeline = arrays(np.full((1, 2), 7, "uint16"), np.full((2, 3), 9)).field("x", st.Pad())
    assert everything(pipeline)[0]["x"].tolist() == [[7, 7, 0], [9, 9, 9], [9, 9, 9]]
    with load(pipeline.batch(3)) as loader:
        next(loader.epoch(0))
        stats = loader.stats()
    assert (stats.tokens, stats.padding_tokens, stats.padding_share) == (8, 1, 1 / 9)
    assert stats.tokens_per_second == 8 / stats.seconds


def test_pictures_of_different_sizes_can_be_cropped(arrays):
    small, large = noise(0, 4, 4), noise(1, 8, 6)
    found = everything(arrays(small[None], large[None]).field("x", st.CenterCrop(4)))[0]["x"]
    assert found.tolist() == [small.tolist(), large[1:5, 2:6].tolist()]


@pytest.mark.parametrize(
    ("other", "shown"),
    [
        (np.ones(2, "float32"), "float32"),
        (np.ones(2, "uint64"), "uint64"),
        (np.ones((2, 2), int), "2"),
    ],
)
def test_a_column_without_a_common_type_is_refused_if_it_is_read(arrays, other, shown):
    pipeline = arrays(np.ones(2, int), other)
    with pytest.raises(st.PipelineError, match=f'"x" holds int64.* "p0" and .*{shown}.* in "p1"'):
        load(pipeline.field("x"))
    assert everything(pipeline.field("part"))[0]["part"].tolist() == [0, 0, 1, 1]


def test_each_part_needs_one_of_a_fields_alternatives(folders, tmp_path):
    write_tar(tmp_path / "shard.tar", [("0.png", encode(noise(1, 3, 5)))])
    parts = [*folders(folder=["cat"]), ("tar", st.WebDataset(tmp_path / "shard.tar"))]
    pipeline = st.Pipeline(st.Mixture(parts))
    found = everything(pipeline.field("image", st.DecodeImage(), from_="image;png"))[0]["image"]
    assert found.tolist() == [noise(0, 3, 5).tolist(), noise(1, 3, 5).tolist()]
    with pytest.raises(st.PipelineError, match='the part "tar" has no column "image"'):
        load(pipeline.field("image"))
    with load(pipeline.field("__key__").batch(2)) as loader:
        keys = sorted(next(loader.epoch(0)).bytes("__key__"))
    assert keys[0] == b"folder/cat/0.png"
    assert keys[1].startswith(b"tar/shard.tar")


def test_labels_are_renumbered_only_on_request(folders):
    parts = folders(pets=["cat", "hamster"], farm=["goat", "hamster", "ox"])

    def labels(**keys):
        found, classes = everything(st.Pipeline(st.Mixture(parts, **keys)).field("label"))
        return found["label"].tolist(), list(classes)

    with pytest.raises(
        st.PipelineError, match='0 is "goat" in the part "farm" and "cat" in "pets"'
    ):
        labels()
    classes = ["ox", "hamster", "goat", "cat", "yak"]
    assert labels(classes=classes) == ([3, 1, 2, 1, 0], classes)
    assert labels(accept=["classes"]) == ([0, 1, 0, 1, 2], [])
    with pytest.raises(st.PipelineError, match=r'lacks 1 of the classes of the part "farm".*"ox"'):
        labels(classes=classes[1:])
    images = st.Pipeline(st.Mixture(parts)).field("image", st.DecodeImage(), st.Resize((2, 2)))
    assert len(everything(images)[0]["image"]) == 5


def test_classes_that_only_go_on_further_agree(folders):
    parts = folders(few=["a", "bb"], more=["a", "bb", "ccc"])
    found, classes = everything(st.Pipeline(st.Mixture(parts)).field("label"))
    assert (found["label"].tolist(), list(classes)) == ([0, 1, 0, 1, 2], ["a", "bb", "ccc"])


def test_bare_numbers_are_not_taken_for_another_parts_classes(folders, tmp_path):
    np.save(tmp_path / "labels.npy", np.array([1, 0], "uint8"))
    parts = [*folders(named=["cat"]), ("bare", st.Npy({"label": tmp_path / "labels.npy"}))]
    with pytest.raises(st.PipelineError, match='"named" names its classes, and "bare" has only'):
        load(st.Pipeline(st.Mixture(parts)).field("label"))
    pipeline = st.Pipeline(st.Mixture(parts, classes=["dog", "cat"])).field("label")
    assert everything(pipeline)[0]["label"].tolist() == [1, 1, 0]


def test_vectors_of_classes_are_renumbered_too(manifests):
    parts = manifests(["tags"], [{"tags": ["a", "c"]}, {"tags": ["c"]}], [{"tags": ["b"]}])
    found = everything(st.Pipeline(st.Mixture(parts, classes=["c", "b", "a"])).field("tags"))[0]
    assert found["tags"].tolist() == [[1, 0, 1], [1, 0, 0], [0, 1, 0]]


def test_a_second_column_of_classes_must_agree(manifests):
    rows = [{"kind": "cat", "colour": "red"}], [{"kind": "cat", "colour": "tan"}]
    pipeline = st.Pipeline(st.Mixture(manifests(["kind", "colour"], *rows)))
    assert everything(pipeline.field("kind"))[0]["kind"].tolist() == [0, 0]
    with pytest.raises(st.PipelineError, match='numbers in "colour" would mean several things'):
        load(pipeline.field("colour"))


def test_a_bad_sample_is_named_and_replaced_within_its_part(folders, tmp_path):
    parts = folders(one=["a", "bb"], two=["a", "bb"])
    (tmp_path / "two/bb/0.png").write_bytes(encode(noise(0))[:60])
    ops = st.DecodeImage(), st.Resize((2, 2))
    pipeline = st.Pipeline(st.Mixture(parts, samples=40)).field("image", *ops).field("part")
    with pytest.raises(st.SampleError, match=r'part "two", /.*/two/bb/0.png'):
        everything(pipeline)
    assert everything(pipeline.on_error("replace"))[0]["part"].tolist() == [0] * 20 + [1] * 20
