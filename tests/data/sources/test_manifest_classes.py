"""Names of classes become the labels that were meant, or the manifest is refused."""

import csv
import json
import os
import random

import numpy as np
import pytest

from tests.cli.outputs import indices, parse_lines

SOURCE = {"type": "manifest", "path": "m", "labels": ["kind"]}


@pytest.fixture
def save(tmp_path):
    """Writes a CSV whose column `kind` has these cells."""

    def write(*cells):
        with (tmp_path / "m").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["n", "kind"], *enumerate(cells)])

    return write


def test_given_classes_make_two_manifests_agree(save, load, error):
    save("dog", "dog")
    source = {**SOURCE, "labels": ["kind", "n"]}
    assert [column.tolist() for column in load(source, "kind", "n")] == [[0, 0], [0, 1]]
    source |= {"classes": ["cat", "dog"], "other_classes": {"n": ["1", "8", "0"]}}
    assert [column.tolist() for column in load(source, "kind", "n")] == [[1, 1], [2, 0]]
    message = error({**source, "classes": ["cat", "Dog"]}, "kind")
    assert 'line 2: "dog" is not among the classes' in message


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *(("café", other) for other in ["Café", "café.", "cafe\u0301", "\uff43\uff41fé"]),
        ("Łódź", "lodz"),
        ("Straße", "strasse"),
        ("sea-lion", "sea_lion"),
        ("кот", "Кот"),
    ],
)
def test_classes_that_look_alike_are_refused(save, load, error, one, other):
    save(one, "tea", other, one)
    message = error(SOURCE, "kind", env={**os.environ, "LC_ALL": "POSIX"})
    expected = ["look alike", "(line 2; 2 in all)", "(line 4; 1 in all)", "source.classes"]
    assert all(words in message for words in expected), message
    assert load({**SOURCE, "classes": ["tea", other, one]}, "kind").tolist() == [2, 0, 1, 2]


def test_other_names_do_not_look_alike(save, load):
    names = ["猫", "犬", "かき", "かぎ", "мой", "мои", "чаи\u0306", "чаи", "γάτα", "🐈", "🐕"]
    names += ["ǝ", "ƛ", "v1.5", "v15", "B", "B-", "B+", ".", ","]
    save(*names)
    assert load(SOURCE, "kind").tolist() == [sorted(names).index(name) for name in names]


@pytest.mark.parametrize("word", ["NA", "nan", "NULL", "None", "#N/A"])
def test_a_word_for_no_value_is_a_class_only_if_listed(save, load, error, pipeline, run, word):
    save("dog", word, "cat", word)
    assert f'"{word}" (line 3; 2 in all) may be a class or a missing value' in error(SOURCE, "kind")
    assert load({**SOURCE, "classes": ["cat", "dog", word]}, "kind").tolist() == [1, 2, 0, 2]
    file = pipeline({**SOURCE, "classes": ["cat", "dog"]}, "kind", on_error="mask")
    assert indices(parse_lines(run(file, "--digest").stdout)) == [0, -1, 2, -1]


@pytest.mark.parametrize(
    "cells", [["1", "2", "3"], ["0", "2", "3"], ["-1", "0", "1"], ["0.0", "2.0"], ["0", "2", "x"]]
)
def test_numbered_classes_are_not_renumbered_in_silence(save, load, error, cells):
    save(*cells)
    message = error(SOURCE, "kind")
    assert all(words in message for words in ["would be renumbered", "source.classes"])
    assert load({**SOURCE, "classes": cells}, "kind").tolist() == [*range(len(cells))]


def test_numbered_classes_that_keep_their_numbers_are_read(save, load):
    save(*range(11, -1, -1))
    assert load(SOURCE, "kind").tolist() == [*range(11, -1, -1)]


@pytest.mark.parametrize("form", ["JSON Lines", "json", "repr", "NumPy"])
def test_lists_give_a_flag_for_each_class(tmp_path, save, load, form):
    names = sorted(["rust", "it's", 'a "b"', "x, y", "[z]", "é猫", "back\\slash", "no\xa0break"])
    draw = random.Random(1)
    lists = [draw.sample(names, draw.randrange(5)) for _ in range(200)]
    if form == "JSON Lines":
        (tmp_path / "m").write_text("\n".join(json.dumps({"kind": one}) for one in lists))
    else:
        spell = {"json": json.dumps, "repr": repr, "NumPy": lambda one: str(np.array(one))}[form]
        save(*map(spell, lists))
    expected = np.float32([[name in one for name in names] for one in lists])
    np.testing.assert_array_equal(load(SOURCE, "kind"), expected, strict=True)
    given = load({**SOURCE, "classes": ["absent", *names[::-1]]}, "kind")
    np.testing.assert_array_equal(given, np.pad(expected[:, ::-1], [(0, 0), (1, 0)]))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["[0 2]", "[1]", "[]"], [[1, 0, 1], [0, 1, 0], [0, 0, 0]]),
        (["[cat, sea lion]", "cat", "[cat, cat]"], [[1, 1], [1, 0], [1, 0]]),
        (["[noise]", "yes"], [0, 1]),
    ],
)
def test_what_counts_as_a_list(save, load, cells, labels):
    save(*cells)
    assert load(SOURCE, "kind").tolist() == labels


def test_lists_that_may_be_something_else_are_refused(save, load, error):
    save("[0, 1]", "[1, 0]")
    assert "a flag for each class" in error(SOURCE, "kind")
    save("[0,10]", "(10,20]")
    assert 'line 3: "(10,20]" is not a list' in error(SOURCE, "kind")
    assert load({**SOURCE, "classes": ["[0,10]", "(10,20]"]}, "kind").tolist() == [0, 1]


def test_an_empty_cell_is_no_empty_list(save, error):
    save("['a']", "")
    assert 'line 3: the sample has no "kind"' in error(SOURCE, "kind", status=1)
