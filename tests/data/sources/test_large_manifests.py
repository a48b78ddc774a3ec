"""Manifests of several files, and those too large to be held or to be read in one piece."""

import csv
import ctypes
import gzip
import io
import json
import random

import pytest

from tests.data.sources.writers import write_tar


def zstd(data):
    library = ctypes.CDLL("libzstd.so.1")
    out = ctypes.create_string_buffer(len(data) + 4096 + len(data) // 64)
    size = library.ZSTD_compress(
        out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), 1
    )
    return out.raw[:size]


def manifest(path, **keys):
    return {"type": "manifest", "path": path, **keys}


def texts(count=2600):
    """About 3 MB, with all that needs escaping, and with cells of every size."""
    draw = random.Random(1)
    words = ["plain ", "words ", '"', "\\", "é", "😀", ",", "\n", "\t", "0", "{", "["]
    return [
        "w" + "".join(draw.choices(words[: draw.choice([2, 12])], k=draw.choice([0, 9, 20, 1300])))
        for _ in range(count)
    ]


def as_csv(rows, **keywords):
    out = io.StringIO()
    csv.writer(out, **keywords).writerows([("n", "text"), *enumerate(rows)])
    return out.getvalue()


def as_json_lines(rows, **keywords):
    return "".join(json.dumps({"n": n, "text": t}, **keywords) + "\n" for n, t in enumerate(rows))


SPELLINGS = {
    "json lines": lambda rows: as_json_lines(rows).encode(),
    "json in UTF-8": lambda rows: as_json_lines(rows, ensure_ascii=False).encode("utf-8-sig"),
    "indented list": lambda rows: json.dumps(
        [{"n": n, "text": text} for n, text in enumerate(rows)], indent=1
    ).encode(),
    "csv": lambda rows: as_csv(rows).encode(),
    "csv in UTF-16": lambda rows: as_csv(rows).encode("utf-16"),
    "gzip": lambda rows: gzip.compress(as_json_lines(rows).encode(), 1),
    "zstd": lambda rows: zstd(as_csv(rows).encode()[:999]) + zstd(as_csv(rows).encode()[999:]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_is_read_from_its_file(tmp_path, load, cache, spelling):
    rows = texts()
    (tmp_path / "m").write_bytes(SPELLINGS[spelling](rows))
    numbers, found = load(manifest("m"), "n", "text")
    assert numbers.tolist() == list(range(len(rows)))
    assert found == [text.encode() for text in rows]
    (index,) = cache.glob("index-*/whole.*")
    assert (index.stat().st_size < 250_000) == (spelling != "csv in UTF-16")


def test_blanks_and_quotes_around_long_cells(tmp_path, load):
    long = "some words that go on " * 40 + "and end"
    (tmp_path / "0.csv").write_text("n | text | m\n" + f"1 | {long} | 2\n" * 700)
    cells = [f'"{long}"', f'say "{long}', long] * 240
    (tmp_path / "1.csv").write_text("n\tm\ttext\n" + "".join(f"1\t2\t{cell}\n" for cell in cells))
    assert load(manifest("*.csv"), "text") == [cell.encode() for cell in [long] * 700 + cells]


@pytest.mark.unsanitized
def test_a_state_resumes_however_the_rows_are_spelt_or_divided(tmp_path, pipeline, run):
    rows = texts()
    (tmp_path / "whole").write_bytes(as_json_lines(rows).encode("utf-16"))
    lines = as_json_lines(rows).splitlines(keepends=True)
    (tmp_path / "0.part").write_text("".join(lines[:900]))
    (tmp_path / "1.part").write_bytes(zstd("".join(lines[900:]).encode()))
    whole, parts = (pipeline(manifest(p), "text", shuffle=True) for p in ("whole", "*.part"))
    run(whole, "--batches", 2, "--save-state", tmp_path / "state")
    rest = run(parts, "--digest", "--resume", tmp_path / "state").stdout.splitlines()
    assert rest == run(whole, "--digest").stdout.splitlines()[2:]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (b'{"n": 1, "text": "a\n', "line 2601: not valid JSON: expected the string's closing"),
        (b'{"text": "\xe9"}\n', "line 2601 is not UTF-8"),
        (bytes(1 << 21), "line 2601: the file ends in 2097152 zero bytes"),
    ],
    ids=["syntax", "encoding", "zeros"],
)
def test_a_mistake_far_into_a_file_has_its_line(tmp_path, error, mistake, message):
    (tmp_path / "m").write_bytes(as_json_lines(texts()).encode() + mistake)
    assert message in error(manifest("m"), "n")


def test_several_files(tmp_path, load):
    for folder, text in [("a", "file,kind,w\nx,dog,1\n"), ("b", "w;kind;file\n\n2.5;cat;x\n")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.csv").write_text(text)
        (tmp_path / folder / "x").write_text(folder)
    (tmp_path / "c.jsonl").write_text('{"kind": "ant", "file": "a/x", "w": 3, "more": 1}')
    source = manifest(["*/m.csv", "c.jsonl"], files=["file"], labels=["kind"])
    files, kinds, weights, keys = load(source, "file", "kind", "w", "__key__")
    assert files == [b"a", b"b", b"a"]
    assert (kinds.tolist(), weights.tolist()) == ([2, 1, 0], [1, 2.5, 3])
    assert keys == [b"a/m.csv, line 2", b"b/m.csv, line 3", b"c.jsonl, line 1"]


@pytest.mark.parametrize(
    ("second", "keys", "message"),
    [
        ("x,y\nz,w\n", {}, "1.csv: line 1: it has the columns"),
        ("", {}, "1.csv: it has no rows of data"),
        ("n,kind\n1,a,2\n", {"delimiter": ",", "header": 1}, "1.csv: line 2: it has 3 cells"),
        ("n,kind\n1,c\n", {"labels": ["kind"], "classes": ["a"]}, '1.csv, line 2: "c" is not'),
        (None, {}, "1.csv is missing"),
    ],
)
def test_an_error_names_the_file(tmp_path, error, second, keys, message):
    (tmp_path / "0.csv").write_text("n,kind\n1,a\n")
    if second is not None:
        (tmp_path / "1.csv").write_text(second)
    assert message in error(manifest("{0..1}.csv", **keys), "n")


def test_several_files_of_validation_must_have_the_labels_of_training(tmp_path, error):
    for name, classes in [("train", "abc"), ("val-0", "b"), ("val-1", "c")]:
        (tmp_path / f"{name}.csv").write_text("n,kind\n" + "".join(f"1,{c}\n" for c in classes))
    assert '"b" is 0 here and 1 there' in error(manifest("val-*.csv", labels=["kind"]), "kind")


def test_damaged_zstd(tmp_path, error):
    packed = zstd(as_json_lines(texts(50)).encode())
    (tmp_path / "cut").write_bytes(packed[:-5])
    assert "cut short" in error(manifest("cut"), "n")
    (tmp_path / "zeros").write_bytes(packed + bytes(100))
    assert "damaged" in error(manifest("zeros"), "n")


def test_a_tar_may_be_zstd_too(tmp_path, load):
    plain = write_tar(tmp_path / "plain", [("1.a", b"x")]).read_bytes()
    (tmp_path / "a.tar.zst").write_bytes(zstd(plain))
    assert load({"type": "webdataset", "path": "a.tar.zst"}, "a") == [b"x"]


def test_a_kept_index_does_not_hide_that_files_have_gone(tmp_path, load, error, cache):
    names = ["a", "b", "c"] * 400
    for name in "abc":
        (tmp_path / name).write_text(name)
    (tmp_path / "m.csv").write_text("f,text\n" + "".join(f"{n},{'word ' * 200}\n" for n in names))
    source = manifest("m.csv", files=["f"])
    lenient = {**source, "leave_out": ["missing"]}
    assert load(source, "f") == load(lenient, "f") == [name.encode() for name in names]
    assert len(list(cache.glob("index-*/whole.*"))) == 1
    (tmp_path / "b").unlink()
    assert "b is missing (400 in all" in error(source, "f")
    assert load(lenient, "f") == [b"a", b"c"] * 400
