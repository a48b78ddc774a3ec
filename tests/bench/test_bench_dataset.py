from pathlib import Path

import pytest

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
