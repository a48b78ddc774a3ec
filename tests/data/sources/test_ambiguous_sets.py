"""Sets of files, folders and class names whose meaning is not clear from any one of them."""

import io
import os
import tarfile

import pytest
from PIL import Image


def picture():
    file = io.BytesIO()
    Image.new("RGB", (4, 4)).save(file, "JPEG")
    return file.getvalue()


@pytest.fixture
def make(tmp_path):
    """`make(names)` writes a small picture or archive for each blank-separated name."""

    def write(names, member="1.jpg"):
        for name in names.split():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix != ".tar":
                path.write_bytes(picture())
                continue
            with tarfile.open(path, "w") as archive:
                for inside in dict.fromkeys(["1.jpg", member]):
                    header = tarfile.TarInfo(inside)
                    header.size = len(picture())
                    archive.addfile(header, io.BytesIO(picture()))

    return write


def shards(pattern):
    return {"type": "webdataset", "path": pattern}


def folder(path):
    return {"type": "image_folder", "path": path}


def labelled(path, **keys):
    return {"type": "manifest", "path": path, "labels": ["tags"], **keys}


@pytest.mark.parametrize(
    ("names", "missing"),
    [
        ("a/s-0.tar a/s-1.tar a/s-2.tar a/s-9.tar", "a/s-3.tar"),
        ("a/s-02.tar a/s-03.tar a/s-04.tar", "a/s-01.tar"),
        ("a/s-0.tar a/s-1.tar a/s-2.tar b/s-0.tar b/s-2.tar", "b/s-1.tar"),
        ("a/s-0-of-3-ab.tar a/s-2-of-3-cd.tar", "a/s-1-of-3*.tar"),
    ],
)
def test_shards_that_are_missing(make, error, names, missing):
    make(names)
    assert f"{missing} is missing" in error(shards("*/s-*.tar"), "jpg")


@pytest.mark.parametrize(
    "names",
    [
        "a/s-0.tar b/s-1.tar a/s-2.tar b/s-3.tar",
        "a/s-090.tar a/s-091.tar",
        "a/s-2019.tar a/s-2021.tar",
        "a/s-1.tar a/s-2.tar a/s-4.tar a/s-8.tar a/s-16.tar",
    ],
)
def test_numbers_that_leave_no_gap(make, load, names):
    make(names)
    assert len(load(shards("*/s-*.tar"), "jpg")) == len(names.split())


def test_a_shard_with_two_names(tmp_path, make, error):
    make("a.tar")
    os.link(tmp_path / "a.tar", tmp_path / "b.tar")
    assert "is the same file as" in error(shards("?.tar"), "jpg")


def test_a_member_that_is_a_picture_without_a_suffix(make, error):
    make("a.tar", member="2")
    assert "its member 2 is a picture" in error(shards("a.tar"), "jpg")


@pytest.mark.parametrize(
    "names",
    [
        "trainA trainB testA testB",
        "trainingSet testSet",
        "train dev",
        "training evaluation",
        "all/train all/val",
    ],
)
def test_splits_are_not_classes(make, error, names):
    make(" ".join(f"d/{name}/1.jpg" for name in names.split()))
    assert "named like a split" in error(folder("d"), "label")


@pytest.mark.parametrize("archive", ["bee.tar", "ant/more.tar"])
def test_pictures_that_are_still_packed(make, error, archive):
    make(f"d/ant/1.jpg d/cow/1.jpg d/{archive}")
    assert "not unpacked" in error(folder("d"), "label")


def test_the_download_beside_the_classes(make, load):
    make("d/ant/1.jpg d/cow/1.jpg d/img_train.tar d/devkit_t12.tar d/all.csv.gz")
    assert load(folder("d"), "label").tolist() == [0, 1]


@pytest.mark.parametrize(
    ("train", "val"),
    [("train/images", "val/images"), ("s_train/s_train", "s_test/s_test"), ("train", "eval")],
)
def test_a_split_that_lacks_a_class(make, error, train, val):
    make(f"{train}/a/1.jpg {train}/b/1.jpg {train}/c/1.jpg {val}/a/1.jpg {val}/c/1.jpg")
    assert '"c" is 1 here and 2 there' in error(folder(val), "label")


def test_a_manifest_that_lacks_a_class(tmp_path, load, error):
    (tmp_path / "train.csv").write_text("id,tags\n1,a\n2,b\n3,c\n")
    (tmp_path / "val.csv").write_text("id,tags\n1,a\n2,c\n")
    assert '"c" is 1 here and 2 there' in error(labelled("val.csv"), "tags")
    assert load(labelled("val.csv", classes=list("abc")), "tags").tolist() == [0, 2]
    assert load(labelled("train.csv"), "tags").tolist() == [0, 1, 2]


@pytest.mark.parametrize("separator", " |,;")
def test_several_classes_in_a_cell(tmp_path, load, error, separator):
    cells = ["haze+wood", "wood", "haze+road+wood", "road"]
    rows = "".join(f"{i}\t{cell.replace('+', separator)}\n" for i, cell in enumerate(cells))
    (tmp_path / "a.tsv").write_text("id\ttags\n" + rows)
    assert f'source.label_separator to "{separator}"' in error(labelled("a.tsv"), "tags")
    flags = load(labelled("a.tsv", label_separator=separator), "tags")
    assert flags.tolist() == [[1, 0, 1], [0, 0, 1], [1, 1, 1], [0, 1, 0]]
    assert sorted(load(labelled("a.tsv", label_separator=""), "tags")) == [0, 1, 2, 3]


def test_tuples_are_lists(tmp_path, load):
    (tmp_path / "a.tsv").write_text("id\ttags\n1\t('x', 'y')\n2\t('y',)\n3\t()\n")
    assert load(labelled("a.tsv"), "tags").tolist() == [[1, 1], [0, 1], [0, 0]]


def test_classes_of_two_words(tmp_path, load):
    (tmp_path / "a.csv").write_text("id,tags\n1,big car\n2,big van\n3,tiny car\n4,tiny van\n")
    assert load(labelled("a.csv"), "tags").tolist() == [0, 1, 2, 3]
