"""What an image folder refuses, and the keys that say what was meant."""

import os

import pytest

from tests.cli.outputs import error_line

JPEG_START = b"\xff\xd8\xff\xe0" + bytes(20)


@pytest.fixture
def folder(tmp_path):
    """`folder(names, **keys)` makes files that hold their names, and returns the source."""

    def make(names, path="set", **keys):
        for name in names.split():
            file = tmp_path / "set" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(name)
        return {"type": "image_folder", "path": path, **keys}

    return make


@pytest.fixture
def samples(load):
    def call(source):
        names, labels = load(source, "image", "label")
        return " ".join(f"{y}:{name.decode()}" for name, y in zip(names, labels, strict=True))

    return call


def test_every_suffix_of_a_format_that_is_read(folder, samples):
    source = folder("a/1.JFIF a/2.jpe a/3.gif a/4.avif a/5.pbm a/5.txt a/5.npy a/Thumbs.db")
    assert samples(source) == "0:a/1.JFIF 0:a/2.jpe 0:a/3.gif 0:a/4.avif 0:a/5.pbm"
    assert samples(source | {"leave_out": [".GIF", ".avif", ".jpe", ".pbm"]}) == "0:a/1.JFIF"


@pytest.mark.parametrize(
    ("names", "word", "example", "count", "rest"),
    [
        ("b/2.heic b/3.HEIC b/1.jpg", ".heic", "b/2.heic is in a format", 2, "1:b/1.jpg"),
        ("b/notes.txt c/1.jpg", "empty", "set/b has no images", 1, "2:c/1.jpg"),
        ("1.jpg 2.png b/1.jpg", "loose_files", "set/1.jpg lies beside", 2, "1:b/1.jpg"),
        ("a.tar b.tar c.tar d/1.jpg", "loose_files", "b.tar lies beside", 2, "1:d/1.jpg"),
    ],
)
def test_what_would_be_left_out_is_refused_until_it_is_meant(
    folder, samples, error, stoker, pipeline, names, word, example, count, rest
):
    source = folder(f"a/1.jpg {names}")
    message = error(source, "label")
    assert example in message
    assert f"({count} in all" in message
    assert f'add "{word}" to source.leave_out' in message
    checked = stoker("check", pipeline(source, "label"), check=False)
    assert checked.returncode == 1
    assert example in checked.stdout

    assert example in error(source | {"leave_out": ["missing"]}, "label")
    meant = source | {"leave_out": [word]}
    assert samples(meant) == f"0:a/1.jpg {rest}"
    stoker("check", pipeline(meant, "label"))


def test_a_word_that_leave_out_does_not_know(folder, error):
    assert '"empty"' in error(folder("a/1.jpg", leave_out=["emtpy"]), "label")


def test_pictures_without_a_suffix(tmp_path, folder, error, samples):
    source = folder("a/1.jpg a/LICENSE")
    assert samples(source) == "0:a/1.jpg"
    for name in ["0002", "3.jpg_large"]:
        (tmp_path / "set/a" / name).write_bytes(JPEG_START)
    assert "a/0002 is a picture" in error(source, "label")
    assert samples(source | {"leave_out": ["unlisted"]}) == "0:a/1.jpg"


@pytest.mark.parametrize(("link", "label"), [("b", 2), ("a/part", 1), ("a/2.jpg", 1)])
def test_a_link_to_nowhere_shifts_no_label(tmp_path, folder, error, samples, link, label):
    source = folder("a/1.jpg c/1.jpg")
    (tmp_path / "set" / link).symlink_to("/unmounted/disk")
    assert f"set/{link} is a link to nowhere" in error(source, "label")
    assert samples(source | {"leave_out": ["links"]}) == f"0:a/1.jpg {label}:c/1.jpg"


def test_a_folder_that_is_reached_twice(tmp_path, folder, error, samples):
    source = folder("a/1.jpg b/1.jpg")
    (tmp_path / "set/b/more").symlink_to("../a")
    assert "b/more is the same folder as" in error(source, "label")
    assert samples(source | {"leave_out": ["duplicates"]}) == "0:a/1.jpg 1:b/1.jpg"
    assert samples(source | {"accept": ["duplicates"]}) == "0:a/1.jpg 1:b/1.jpg 1:a/1.jpg"


def test_a_pipe_is_not_waited_for(tmp_path, folder, error):
    source = folder("a/1.jpg")
    os.mkfifo(tmp_path / "set/a/2.jpg")
    assert '"unreadable"' in error(source, "label")


def test_classes_chooses_folders_unless_one_may_be_misspelt(folder, error, samples):
    assert samples(folder("cat/1.jpg Dog/1.jpg", classes=["cat"])) == "0:cat/1.jpg"
    source = folder("", classes=["dog", "cat"])
    assert "set/dog is missing" in error(source, "label")
    assert "set/Dog is not in source.classes" in error(source | {"leave_out": ["missing"]}, "label")
    assert samples(source | {"leave_out": ["missing", "unlisted"]}) == "1:cat/1.jpg"


def test_the_top_can_be_the_class(folder, samples):
    assert samples(folder("1.jpg previews/2.jpg", classes=["."])) == "0:1.jpg"


@pytest.mark.parametrize(
    "names", ["train val", "Training Testing", "seg_train seg_test seg_pred", "train2017"]
)
def test_splits_are_not_taken_for_classes(folder, error, samples, names):
    source = folder(" ".join(f"{name}/cat/1.jpg" for name in names.split()))
    assert "named like a split" in error(source, "label")
    assert samples(source | {"classes": names.split()[:1]}).startswith("0:")


def test_a_train_may_be_a_vehicle(folder, samples):
    assert samples(folder("bus/1.jpg train/1.jpg")) == "0:bus/1.jpg 1:train/1.jpg"


def test_folders_that_look_alike(folder, error, samples):
    source = folder("Cat/1.jpg cat/1.jpg")
    assert '"Cat" and "cat"' in error(source, "label")
    assert samples(source | {"classes": ["cat", "Cat"]}) == "0:cat/1.jpg 1:Cat/1.jpg"


def test_validation_must_number_its_classes_as_training_does(folder, pipeline, run, samples):
    folder("train/a/1.jpg train/b/1.jpg train/c/1.jpg val/a/1.jpg val/c/1.jpg test/a/1.jpg")
    assert samples(folder("", "set/test")) == "0:test/a/1.jpg"
    refused = run(pipeline(folder("", "set/val"), "label"), check=False)
    assert '"c" is 1 here and 2 there' in error_line(refused, 2)
    source = folder("", "set/val", classes=["a", "b", "c"], leave_out=["missing"])
    assert samples(source) == "0:val/a/1.jpg 2:val/c/1.jpg"
