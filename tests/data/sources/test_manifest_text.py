"""Text arrives as it was written, or the manifest is refused."""

import csv
import io
import json
import random

import numpy as np
import pytest

SOURCE = {"type": "manifest", "path": "m"}
PIECES = ["a", "word", " ", "    ", "\t", ",", ";", "|", '"', "\n", "\r\n", "é猫", "#", "\\", "7"]


@pytest.fixture
def save(tmp_path):
    return lambda text: (tmp_path / "m").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )


def written(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def encoded(texts):
    return [text.encode() for text in texts]


def random_texts(seed, count):
    draw = random.Random(seed)
    return ["".join(draw.choices(PIECES, k=draw.randrange(9))) for _ in range(count)]


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_whatever_the_csv_module_writes_comes_back(save, load, delimiter):
    left, right = random_texts(1, 400), random_texts(2, 400)
    rows = [["n", "left", "right"], *zip(range(400), left, right, strict=True)]
    save(written(rows, delimiter=delimiter))
    source = {**SOURCE, "quotes": "enclose", "text": ["left", "right"]}
    assert load(source, "left", "right") == [encoded(left), encoded(right)]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("text_first", [False, True])
def test_cells_of_several_lines_need_no_key(save, load, delimiter, text_first):
    texts = ["def f(a, b):\n\treturn a | b; 1", "Dear Bob\nhello, there", "  as is ", "a\r\n\r\nb"]
    texts += ["Dear Bob,\nhello"]
    rows = [["n", "text"], *enumerate(texts)]
    save(written([row[::-1] if text_first else row for row in rows], delimiter=delimiter))
    assert load(SOURCE, "text") == encoded(texts)


@pytest.mark.parametrize("delimiter", ",\t|")
def test_a_cell_of_several_lines_may_stand_between_other_text(save, load, delimiter):
    save(written([["a", "b", "c"], ["x", "one\ntwo", "y"]], delimiter=delimiter))
    assert load(SOURCE, "b") == [b"one\ntwo"]


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_whatever_the_json_module_writes_comes_back(save, load, ensure_ascii):
    texts = [text + "NaN \\ud83d 🐈" for text in random_texts(3, 200)]
    numbers = random.Random(4).choices([0.5, -2, 1e-9, np.nan, np.inf, -np.inf], k=200)
    rows = [
        {"text": text, "x": x, "pair": [x, 1], "more": {"a": [text, None]}}
        for text, x in zip(texts, numbers, strict=True)
    ]
    save("\n".join(json.dumps(row, ensure_ascii=ensure_ascii) for row in rows))
    got_texts, got_numbers, pairs, more = load(SOURCE, "text", "x", "pair", "more")
    assert got_texts == encoded(texts)
    np.testing.assert_array_equal(got_numbers, np.float32(numbers), strict=True)
    np.testing.assert_array_equal(pairs[:, 0], np.float32(numbers), strict=True)
    assert [json.loads(text) for text in more] == [row["more"] for row in rows]


def test_half_a_surrogate_pair_becomes_the_replacement_character(save, load):
    save(json.dumps({"text": "cut \ud83d, \udc08 🐈"}))
    assert load(SOURCE, "text") == encoded(["cut \ufffd, \ufffd 🐈"])


def test_only_free_text_keeps_its_blanks(tmp_path, save, load):
    (tmp_path / "a.jpg").write_text("A")
    save("path,kind,n,text\n a.jpg , dog , 1 , one \na.jpg,cat,2,  \n")
    source = {**SOURCE, "files": ["path"], "labels": ["kind"]}
    files, kinds, numbers, texts = load(source, "path", "kind", "n", "text")
    assert (files, kinds.tolist(), numbers.tolist()) == ([b"A", b"A"], [1, 0], [1, 2])
    assert texts == [b" one ", b"  "]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('n, text\n1, a\n2,     b\n3, " c"\n4,\n5,"d"', ["a", "    b", " c", "", "d"]),
        ("text | n\n a  | 1\nb | 2\n", [" a ", "b"]),
        ("n,text\n1, a\n2, b\n", [" a", " b"]),
        ("n, text\n1, a\n2,b\n", [" a", "b"]),
    ],
)
def test_a_blank_beside_every_separator_is_not_text(save, load, text, cells):
    save(text)
    assert load(SOURCE, "text") == encoded(cells)


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize("numbered", [False, True])
def test_stray_quotes_between_tabs_and_bars_are_text(save, load, delimiter, numbered):
    texts = ['"Well" she said', '"open', "plain", 'closed"', '"A quotation."', '"never closed']
    rows = [f"{text}{delimiter}{i if numbered else 'x'}\n" for i, text in enumerate(texts)]
    save(f"text{delimiter}n\n" + "".join(rows))
    assert load(SOURCE, "text") == encoded(texts)


def test_quotes_do_not_join_the_cells_of_a_row_between_tabs(save, load):
    save('en\tde\n"Hi\tHallo"\n"a\tb"\tc\nx\ty\n')
    assert load(SOURCE, "en", "de") == [[b'"Hi', b"a\tb", b"x"], [b'Hallo"', b"c", b"y"]]


@pytest.mark.parametrize(
    ("text", "last_line", "enclosed", "apart"),
    [
        ('n,a\n1,"x\n2,y\n3,27"\n4,z\n', 4, 2, 4),
        ('b;a\nu;"x\nv;y"\nw;z\n', 3, 2, 3),
        ('a,n\n"x,1\ny",2\nz,3\n', 3, 2, 3),
        ('a\n"x\ny"\nz\n', 3, 2, 3),
        ('n,a\n1,"x\n2,y"\n3,"say ""z"""\n', 3, 2, 3),
        ('n\ta\n1\t"x\n2\ty"\n3\t"say ""z"""\n', 3, 2, 3),
    ],
)
def test_quotes_that_may_swallow_rows_are_refused(
    save, load, error, text, last_line, enclosed, apart
):
    save(text)
    message = error(SOURCE, "a")
    assert f"line 2: a quote opens here and closes on line {last_line}" in message
    assert "1 in all; set source.quotes" in message
    assert len(load({**SOURCE, "quotes": "enclose"}, "a")) == enclosed
    assert len(load({**SOURCE, "quotes": "text"}, "a")) == apart


@pytest.mark.parametrize(
    "text",
    [
        'a,b,c\n"x,y,z\nu,v,w"\nr,s,t\nr,s,t\n',
        'a\tb\tc\nu\t"x\nv\ty\nw\tz"\tq\n',
        'n,a\n1,"x, y\n2,z"\n3,w\n',
        'n,a\n1,"x\n2,y\n\n3,z\nNA,w"\n5,v\n',
    ],
)
def test_quotes_that_swallow_uneven_rows_are_refused(save, error, text):
    save(text)
    assert "line 2: a quote opens here" in error(SOURCE, "a")


def test_prose_is_one_cell_if_its_writer_quotes_elsewhere(save, load):
    texts = ["Dear Bob\nhello, there", 'say "hi"']
    save(written([["to", "text"], *(["bob", text] for text in texts)]))
    assert load(SOURCE, "text") == encoded(texts)


def test_line_ends_unlike_those_of_the_rows_are_inside_a_cell(save, load):
    save(written([["text"], ["one\ntwo"], ["three"]], lineterminator="\r\n"))
    assert load(SOURCE, "text") == [b"one\ntwo", b"three"]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("windows-1252", "café €"), ("shift_jis", "猫"), ("utf-16be", "🐈"), ("koi8-r", "кот")],
)
def test_an_encoding_is_given_and_never_guessed(save, load, error, encoding, word):
    save(("n,word\n1,plain\n" + f"2,{word}\n" * 9000).encode(encoding))
    assert "source.encoding" in error(SOURCE, "word")
    assert load({**SOURCE, "encoding": encoding}, "word") == encoded(["plain"] + [word] * 9000)


def test_a_stray_byte_gives_its_line(save, error):
    save(b"word\n" + "é\n".encode() * 9000 + b"caf\xe9\n")
    assert "line 9002 is not UTF-8: it has the byte 0xe9" in error(SOURCE, "word")
    save("word\né".encode()[:-1])
    assert "line 2 is not UTF-8" in error(SOURCE, "word")


@pytest.mark.parametrize("encoding", ["", "klingon", "utf-8//IGNORE"])
def test_an_encoding_is_a_plain_name(save, error, encoding):
    save("word\nplain\n")
    assert "source.encoding: " in error({**SOURCE, "encoding": encoding}, "word")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line", ["{0},{0}\n", '{{"x": {0}, "n": {0}}}\n'])
def test_zeros_are_damage_wherever_they_are(save, load, error, encoding, line):
    header = "" if "x" in line else "x,n\n"
    text = header + "".join(line.format(n) for n in range(1000, 1100))
    draw = random.Random(5)
    for start in [0, *draw.sample(range(len(text) - 40), 3)]:
        save((text[:start] + "\0" * 32 + text[start + 32 :]).encode(encoding))
        error({**SOURCE, "leave_out": ["trailing"]}, "n")
    cut = text.rindex("1030") + 2
    save(text[:cut].ljust(len(text), "\0").encode(encoding))
    assert f"ends in {len(text) - cut} zero bytes" in error(SOURCE, "n")
    assert load({**SOURCE, "leave_out": ["trailing"]}, "n").tolist() == [*range(1000, 1030)]
