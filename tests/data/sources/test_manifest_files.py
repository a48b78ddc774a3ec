"""The files that a manifest names: ids without a suffix, and files that are missing."""

import json

import pytest

SOURCE = {"type": "manifest", "path": "m", "files": ["id"]}
SKIPPING = {**SOURCE, "leave_out": ["missing"]}


@pytest.fixture
def save(tmp_path):
    """Writes a manifest of these ids, and files that each hold their own name."""

    def write(ids, files):
        (tmp_path / "m").write_text("id,n\n" + "".join(f"{one},{n}\n" for n, one in enumerate(ids)))
        for name in files:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(name)

    return write


def test_ids_find_their_files(save, load):
    files = ["0007.jpg", "7.PNG", "1e3.dcm", "a/1.2.840.jpg"]
    save(["0007", "7", "1e3", "a/1.2.840"], [*files, "70.jpg", "7.PNG.xmp", "7/x"])
    assert load(SOURCE, "id") == [name.encode() for name in files]


def test_an_id_with_two_files_is_refused(save, load, error):
    save(["1", "2", "3"], ["1.jpg", "2.jpg", "2.txt", "3.png"])
    message = error(SOURCE, "id")
    assert all(words in message for words in ["line 3", '".jpg" and ".txt"', "source.suffixes"])
    assert load({**SOURCE, "suffixes": [".jpg", ".png"]}, "id") == [b"1.jpg", b"2.jpg", b"3.png"]
    assert "line 4" in error({**SOURCE, "suffixes": [".jpg"]}, "id")


def test_another_file_does_not_stand_in_for_a_missing_one(save, error):
    save(["1.dcm", "2.dcm", "3.dcm"], ["1.dcm", "2.dcm.part", "3.dcm"])
    assert "2.dcm is missing" in error(SOURCE, "id")


def test_one_missing_file_has_them_all_counted(save, load, error):
    gone = [0, 1, 1000, 2999]  # Only the first is among the rows that are tried.
    save(["gone.jpg" if n in gone else "a.jpg" for n in range(3000)], ["a.jpg"])
    message = error(SOURCE, "n")
    assert all(words in message for words in ["line 2", "gone.jpg", "4 in all", '"missing"'])
    assert load(SKIPPING, "n").tolist() == [n for n in range(3000) if n not in gone]


def test_a_missing_file_that_is_not_tried_fails_when_it_is_read(save, load, error):
    save(["a.jpg"] * 3001 + ["gone.jpg", "a.jpg"], ["a.jpg"])
    message = error(SOURCE, "id", status=1)
    assert "m, line 3003: " in message
    assert "gone.jpg: cannot open the file" in message
    assert len(load(SKIPPING, "id")) == 3002


def test_check_names_every_missing_file(save, pipeline, stoker):
    save(["gone1.jpg", "a.jpg", "a.jpg", "a.jpg", "gone2.jpg"], ["a.jpg"])
    done = stoker("check", pipeline(SOURCE, "id"), check=False)
    assert done.returncode == 1
    assert all(words in done.stdout for words in ["line 2", "gone1.jpg", "line 6", "gone2.jpg"])
    stoker("check", pipeline(SKIPPING, "id"))


def test_a_wrong_root_is_not_a_matter_of_missing_files(save, error):
    save(["a.jpg", "b.jpg"], [])
    assert "source.root" in error(SKIPPING, "id")


def test_dropped_rows_take_all_their_cells_and_shift_no_class(tmp_path, load, error):
    rows = [
        {"id": f"{n}.jpg", "mask": f"{n}.png", "kind": kind, "tags": [kind, "z"][: n % 3]}
        | {"box": [[n, 0.5]] * 2, "text": "x" * n, "odd": "bad" if n in (0, 4) else n}
        for n, kind in enumerate("abcde")
    ]
    (tmp_path / "m").write_text("\n".join(map(json.dumps, rows)))
    for name in ["0.png", "1.jpg", "1.png", "2.jpg", "3.jpg", "3.png", "4.jpg", "4.png"]:
        (tmp_path / name).write_text(name)
    source = {**SKIPPING, "files": ["id", "mask"], "labels": ["kind", "tags"]}
    masks, texts, kinds, tags, boxes = load(source, "mask", "text", "kind", "tags", "box")
    assert (masks, texts) == ([b"1.png", b"3.png", b"4.png"], [b"x", b"xxx", b"xxxx"])
    assert kinds.tolist() == [1, 3, 4]
    assert tags.tolist() == [[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert boxes.tolist() == [[[n, 0.5]] * 2 for n in (1, 3, 4)]
    assert 'm, line 5: "bad"' in error(source, "odd", status=1)
