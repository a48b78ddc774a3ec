from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from bench.harness import pictures
from bench.harness.dataset import DatasetError, prepare_dataset


@pytest.fixture
def source(tmp_path: Path) -> Path:
    for name in ("cat/a.jpg", "cat/indoors/a.jpg", "dog/b.JPEG", "dog/notes.txt", "stray.jpg"):
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return tmp_path / "source"


def test_copies_are_separate_files_in_their_class_folders(source: Path, tmp_path: Path) -> None:
    folder, dataset = prepare_dataset(source, 10, tmp_path / "copies")

    copies = [path for path in folder.rglob("*") if path.is_file()]
    assert (len(copies), dataset.files, dataset.originals) == (12, 12, 3)
    assert len({path.stat().st_ino for path in copies}) == 12
    for path in copies:
        assert not path.is_symlink()
        assert path.stat().st_nlink == 1
        assert path.parent.relative_to(folder) == Path(path.read_text()).parent


def test_a_folder_with_enough_files_is_used_in_place(source: Path, tmp_path: Path) -> None:
    folder, _ = prepare_dataset(source, 3, tmp_path / "copies")
    assert folder == source
    assert not (tmp_path / "copies").exists()


def test_links_do_not_count_as_separate_files(source: Path, tmp_path: Path) -> None:
    (source / "cat/soft.jpg").symlink_to("a.jpg")
    (source / "cat/hard.jpg").hardlink_to(source / "cat/a.jpg")
    folder, _ = prepare_dataset(source, 5, tmp_path / "copies")
    assert len({path.stat().st_ino for path in folder.rglob("*") if path.is_file()}) == 5


def test_a_folder_without_classes_is_refused(source: Path, tmp_path: Path) -> None:
    with pytest.raises(DatasetError, match="one folder for each class"):
        prepare_dataset(source / "dog", 10, tmp_path / "copies")


def test_each_set_of_pictures_holds_the_kinds_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "photos/a").mkdir(parents=True)
    Image.effect_noise((40, 30), 40).save(tmp_path / "photos/a/1.jpg")
    monkeypatch.setattr(pictures, "_LEAST_FILES", 1)

    def kinds(name):
        (tmp_path / name).mkdir()
        pictures.write_set(pictures.SETS[name], tmp_path / "photos", 40, tmp_path / name)
        found = Counter()
        for path in (tmp_path / name).glob("*/*"):
            with Image.open(path) as image:
                found[path.suffix, image.format, "progressive" in image.info, image.width] += 1
        return found

    jpeg, progressive = (".jpg", "JPEG", False), (".jpg", "JPEG", True)
    png = (".png", "PNG", False)
    assert {name: kinds(name) for name in pictures.SETS} == {
        "jpeg": {(*jpeg, 40): 40},
        "small": {(*jpeg, 256): 40},
        "web": {(*jpeg, 40): 32, (*progressive, 40): 6, (*png, 40): 2},
        "png": {(*png, 40): 10},
        "progressive": {(*progressive, 40): 20},
        "product": {(*jpeg, 2000): 10},
    }
