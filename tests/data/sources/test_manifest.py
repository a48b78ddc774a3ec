import csv
import gzip
import io
import json

import numpy as np
import pytest

from tests.cli.outputs import indices, parse_lines

HEADER = ["path", "kind", "weight", "count", "caption"]
ROWS = [
    ["a/1.jpg", "dog", 0.5, 3, 'says "woof", twice; loudly'],
    ["a/é 2.jpg", "cat", 2.0, -4, "two\nlines, 5 €"],
    ["3.jpg", "dog", 1e-3, 5, ""],
]
SOURCE = {"type": "manifest", "path": "m", "files": ["path"], "labels": ["kind"]}
LIST = {"type": "manifest", "path": "m"}


def table(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


CLEAN = table()
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
GERMAN = [[*row[:2], str(row[2]).replace(".", ","), *row[3:]] for row in ROWS]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": table(delimiter=";"),
    "decimal commas": table([HEADER, *GERMAN], delimiter=";"),
    "sep line": "sep=;\n" + table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "blank rows": "\n" + table([HEADER, [""] * 5, ROWS[0], [], *ROWS[1:], [" "]]),
    "title": "Pets, spring 2024\n\n" + CLEAN,
    "padded title": "Pets,,,,\n,,,,\n" + CLEAN,
    "header in another case": table([[name.title() + " " for name in HEADER], *ROWS]),
    "header again": table([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "index column": table([[i or "", *row, ""] for i, row in enumerate([HEADER, *ROWS])]),
    "UTF-16": table(delimiter="\t").encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "backslashes": CLEAN.replace("a/", ".\\a\\"),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": "".join(json.dumps(row) + "\r\n\n" for row in OBJECTS),
    "JSON strings": "// pets\n" + "\n".join(map(json.dumps, csv.DictReader(io.StringIO(CLEAN)))),
    "JSON list": json.dumps(OBJECTS, indent=1, ensure_ascii=False),
}


@pytest.fixture
def save(tmp_path):
    """Writes the manifest. Each file that it may name holds that name."""
    (tmp_path / "a").mkdir()
    for row in ROWS:
        (tmp_path / row[0]).write_text(row[0])
    return lambda text: (tmp_path / "m").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved(save, load, way):
    save(SAVED[way])
    files, kinds, weights, counts, captions = load(SOURCE, *HEADER)
    assert files == [row[0].encode() for row in ROWS]
    np.testing.assert_array_equal(kinds, np.int64([1, 0, 1]), strict=True)
    np.testing.assert_array_equal(weights, np.float32([0.5, 2, 1e-3]), strict=True)
    np.testing.assert_array_equal(counts, np.int64([3, -4, 5]), strict=True)
    line_end = {"CRLF": "\r\n", "CR": "\r"}.get(way, "\n")
    assert captions == [row[4].replace("\n", line_end).encode() for row in ROWS]
    assert load(LIST, "count").tolist() == [3, -4, 5]  # With no names to find the header by.


@pytest.mark.parametrize("between", [" ", "   ", "\t", ",", "; "])
@pytest.mark.parametrize("labels", [["7", "0", "7"], ["sea lion", "cat", "sea lion"]])
def test_file_label_lines(save, load, between, labels):
    lines = [f"{row[0]}{between}{label}\r\n" for row, label in zip(ROWS, labels, strict=True)]
    save("# pets\n" + "".join(lines))
    files, loaded = load(LIST, "path", "label")
    assert files == [row[0].encode() for row in ROWS]
    assert loaded.tolist() == ([7, 0, 7] if labels[0] == "7" else [1, 0, 1])


def test_arrays_text_and_a_root(tmp_path, save, load):
    save('box,code,ok,path\n"[[1, 2.5], [3, 4]]",007,True,1.jpg\n[[5 6] [7 8]],8,FALSE,1.jpg\n')
    source = {**LIST, "text": ["code"], "files": ["path"], "root": "a"}
    boxes, codes, flags, files = load(source, "box", "code", "ok", "path")
    np.testing.assert_array_equal(boxes, np.float32([[[1, 2.5], [3, 4]], [[5, 6], [7, 8]]]))
    assert (codes, flags.tolist(), files) == ([b"007", b"8"], [1, 0], [b"a/1.jpg"] * 2)
    save('{"id": "012", "more": {"a": ["]"]}, "text": "\\ud83d\\ude00\\t"}')
    assert load(LIST, "id", "more", "text") == [[b"012"], [b'{"a": ["]"]}'], ["😀\t".encode()]]


def test_decoding_names_says_how_to_read_their_files(save, pipeline, run):
    save("path,kind\na/1.jpg,cat\n")
    fields = {"image": {"from": "path", "ops": [{"op": "decode_image"}]}}
    failed = run(pipeline(LIST, fields=fields), check=False)
    assert 'the name "a/1.jpg"; to read that file, put its column in source.files' in failed.stderr


def test_a_decimal_mark_is_not_guessed_silently(save, load, error):
    save(table([HEADER, *GERMAN], delimiter="\t"))
    message = error(LIST, "weight")
    assert 'line 2: "0,5" in the column "weight" is a number only if source.decimal' in message
    assert load({**LIST, "text": ["weight"]}, "weight") == [b"0,5", b"2,0", b"0,001"]
    assert load({**LIST, "decimal": "comma"}, "weight")[0] == 0.5
    save("a;b\n0,5;7\n1;1.200\n")
    assert 'line 3: "1.200"' in error(LIST, "b", status=1)


@pytest.mark.parametrize(("mark", "decimal"), [(".", "point"), (",", "comma")])
def test_between_semicolons_three_decimals_may_be_thousands(save, load, error, mark, decimal):
    save(f"a;b\n1;950\n2;1{mark}250\n")
    assert f'line 3: "1{mark}250" in the column "b" may be a fraction' in error(LIST, "b")
    assert load({**LIST, "decimal": decimal}, "b").tolist() == [950, 1.25]
    save(f"a;b\n0{mark}125;950\n2;1{mark}250\n")
    assert load(LIST, "b").tolist() == [950, 1.25]


def test_whole_labels_are_integers_however_they_are_written(save, load):
    save("label,other\n3.0,3.0\n")
    assert [column.dtype for column in load(LIST, "label", "other")] == [np.int64, np.float32]


@pytest.mark.parametrize("cell", ["NaN", "inf", "-Infinity"])
def test_a_label_that_is_not_finite_is_a_bad_sample(save, load, error, pipeline, run, cell):
    save(f"label,n\n0,0\n{cell},1\n,2\n2.0,3\n")
    assert f'line 3: "{cell}" in the column "label"' in error(LIST, "label", status=1)
    masked = run(pipeline(LIST, "label", on_error="mask"), "--digest")
    assert indices(parse_lines(masked.stdout)) == [0, -1, -1, 3]
    save(f"label\n0.5\n{cell}\n2.5\n")
    np.testing.assert_array_equal(load(LIST, "label"), np.float32([0.5, cell, 2.5]), strict=True)
    assert "warning" not in load.log


def test_a_stray_fraction_among_labels_is_refused(save, load, error):
    save("label,n\n0,1\n1.5,2\n2,3\n")
    message = error(LIST, "label")
    assert all(words in message for words in ['line 3: "1.5"', "1 in all", "source.floats"])
    labels, numbers = load({**LIST, "floats": ["label", "n"]}, "label", "n")
    np.testing.assert_array_equal(labels, np.float32([0, 1.5, 2]), strict=True)
    np.testing.assert_array_equal(numbers, np.float32([1, 2, 3]), strict=True)
    save("label\ncat\n")
    assert "does not hold numbers" in error({**LIST, "floats": ["label"]}, "label")


def test_large_numbers_keep_their_digits(save, load):
    save("day,id,label\n20240101.0,123456789,20240101.0\n20240103.0,NaN,1\n")
    days, ids, labels = load(LIST, "day", "id", "label")
    np.testing.assert_array_equal(days, np.float64([20240101, 20240103]), strict=True)
    np.testing.assert_array_equal(ids, np.float64([123456789, np.nan]), strict=True)
    np.testing.assert_array_equal(labels, np.int64([20240101, 1]), strict=True)
    save('{"a": [0.5, 16777217]}\n{"a": [1, 2]}')
    assert load(LIST, "a").tolist() == [[0.5, 16777217], [1, 2]]


@pytest.mark.parametrize("label", [" 5 1", " 0.5\t-1", " 1,2,3", ",5 1"])
def test_several_numbers_are_not_the_name_of_a_class(save, load, error, label):
    save(f"3.jpg{label}\n" * 2)
    message = error(LIST, "label")
    assert "line 1: the label" in message
    assert "several numbers" in message
    assert load({**LIST, "labels": ["label"]}, "label").tolist() == [0, 0]


def test_a_list_may_have_arrays(save, load):
    save("3.jpg [5 1]\n3.jpg [3, 2]\n")
    assert load(LIST, "label").tolist() == [[5, 1], [3, 2]]


@pytest.mark.parametrize("first", ["a/1.jpg,", "a/1.jpg", "Pets\na/1.jpg,"])
@pytest.mark.parametrize("more", [1, 3])
def test_a_row_that_names_a_file_is_no_title(save, load, first, more):
    save(first + "\n3.jpg,1" * more)
    assert load(LIST, "path") == [b"a/1.jpg"] + [b"3.jpg"] * more


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("3.jpg 0\n#a/1.jpg 1\n", 2),
        ("# pets\n#a/1.jpg 1\n3.jpg 0\n", 2),
        ("path,label\n3.jpg,0\n#more\n", 3),
        ("path,label\n3.jpg,0\n# a/1.jpg\n", 3),
    ],
)
def test_comments_that_may_be_data_are_refused(save, load, error, text, line):
    save(text)
    message = error(LIST, "label")
    assert f"m, line {line}: " in message
    assert 'add "comments" to source.leave_out' in message
    assert load({**LIST, "leave_out": ["comments"]}, "label").tolist() == [0]


@pytest.mark.parametrize("text", ["#pets\n3.jpg 0\n# part 2\n", "path,label\n###\n3.jpg,0\n# end"])
def test_remarks_are_comments(save, load, text):
    save(text)
    assert (load(LIST, "label").tolist(), load.log) == ([0], "")


def test_a_title_that_holds_the_separator(save, load, error):
    save("Pairs, v2\nen,de\na,b\n")
    assert "set source.header to 1 or 2" in error(LIST, "v2")
    assert load({**LIST, "header": 1}, "v2") == [b"de", b"b"]
    assert load({**LIST, "header": 2}, "de") == [b"b"]
    assert load({**LIST, "text": ["en"]}, "de") == [b"b"]
    assert "line 9: no row begins here" in error({**LIST, "header": 9}, "de")
    assert "source.header: expected a line" in error({**LIST, "header": 0}, "de")


def test_a_header_that_looks_like_data_can_be_given(save, load):
    save("made from a.jpg\nname,2020\nx,5\n")
    assert load({**LIST, "header": 2}, "2020").tolist() == [5]


def test_two_separators_that_fit_are_refused(save, load, error):
    save("a,b;c\nx,y;z\n")
    assert 'line 1: both ";" and ","' in error(LIST, "c")
    assert load({**LIST, "delimiter": ";"}, "a,b") == [b"x,y"]
    assert load({**LIST, "delimiter": ","}, "a") == [b"x"]
    assert load({**LIST, "text": ["c"]}, "c") == [b"z"]
    assert "source.delimiter: expected one" in error({**LIST, "delimiter": "tab"}, "c")


def test_any_separator_can_be_given(save, load):
    save(table(delimiter=":"))
    assert load({**LIST, "delimiter": ":"}, "count").tolist() == [3, -4, 5]
    save("a,b\nx,y\n")
    assert load({**LIST, "delimiter": "\n"}, "a,b") == [b"x,y"]
    save("3.jpg cat,big\n3.jpg dog,big\n")
    assert load({**LIST, "delimiter": " "}, "label").tolist() == [0, 1]
    save("3.jpg,cat;big\n3.jpg,dog;big\n")
    assert load(LIST, "label").tolist() == [0, 1]


def test_a_single_column_of_text(save, load):
    texts = ["room 1", "a, b", "plain", "plain", "one; two"]
    save(table([["text"], *([text] for text in texts)]))
    assert load(LIST, "text") == [text.encode() for text in texts]


def test_a_bad_number_is_a_bad_sample_only_where_it_is_used(save, load, error, pipeline, run):
    save(CLEAN.replace(",5,", ",5x,"))
    message = error(SOURCE, "count", status=1)
    assert 'm, line 5: "5x" in the column "count" is not a number' in message
    masked = run(pipeline(SOURCE, "count", on_error="mask"), "--digest")
    assert indices(parse_lines(masked.stdout)) == [0, 1, -1]
    assert len(load(SOURCE, "weight")) == 3
    assert "line 5" in load.log
    save(CLEAN.replace(",5,", ",,"))
    assert 'line 5: the sample has no "count"' in error(SOURCE, "count", status=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("a/", "b/"), ["line 2", "b/1.jpg", "is missing", "source.root"]),
        ("3.jpg,dog\n" + CLEAN, ["line 1", "above the header on line 2"]),
        (CLEAN.replace("3.jpg", "ftp://bucket/3.jpg"), ["line 5", "is a URL"]),
        (CLEAN + "3.jpg,dog,1,1,a, b\n", ["line 6", "6 cells"]),
        (CLEAN + '3.jpg,dog,1,1,"open\n', ["line 6", "never closes"]),
        (CLEAN + '3.jpg,dog,1,1,"a" b\n', ["line 6", "closing quote"]),
        (CLEAN.replace("weight", "count"), ["line 1", '"count" twice']),
        (CLEAN.replace("path", "paths"), ["line 1, which is", 'did you mean "paths"']),
        (table(ROWS), ["line 1", "put a header"]),
        (table([HEADER]), ["no rows"]),
        ("", ["no rows"]),
        (b"PK\x03\x04\x14\x00\x06\x00\x08", ["a zip archive"]),
        ('{"path": "3.jpg"}\n{"path": "3.jpg"\n{"path": 1}', ["line 2", "not valid JSON"]),
        ('{"path": "a\\1.jpg"}', ["line 1", "backslash"]),
        ('{"path": "3.jpg"}\n{"path": cat}', ["line 2", "expected a value"]),
        ('{"path": "3.jpg", "path": "3.jpg"}', ["line 1", '"path" appears twice']),
        ('[{"path": "3.jpg"},\n', ["line 2", "found the end of the file"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_mistakes_name_the_line_and_the_cause(save, error, text, words):
    save(text)
    message = error(SOURCE, "path")
    assert all(word in message for word in words), message
