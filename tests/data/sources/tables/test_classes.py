"""Columns of text that name classes."""

import pytest

from tests.cli.outputs import indices, parse_lines
from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import CLASSES, LABELS, pa, pq

NAMES = [CLASSES[label] for label in LABELS]


@pytest.mark.parametrize(
    "write",
    [
        tables.parquet,
        lambda file, table: tables.parquet(file, table, **tables.VERBATIM),
        tables.arrow,
    ],
    ids=["compressed", "verbatim", "arrow"],
)
def test_names_become_labels(tmp_path, load, classes, write):
    table = pa.table({"kind": NAMES, "other": pa.array(NAMES).dictionary_encode()})
    write(tmp_path / "0", table.slice(0, 2))
    source = write(tmp_path / "1", table.slice(2)) | {"path": tmp_path / "[01]"}
    assert load(source, "kind") == [name.encode() for name in NAMES]

    source |= {"labels": ["kind", "other"], "other_classes": {"other": ["fox", "dog", "cat"]}}
    kinds, others = load(source, "kind", "other")
    assert (kinds.dtype, kinds.tolist(), (2 - others).tolist()) == ("int64", LABELS, LABELS)
    assert classes(source, "other") == CLASSES[: max(LABELS) + 1]


def test_partitions_as_balanced_classes(tmp_path, pipeline, run):
    table = pa.table({"x": range(40), "label": ["b"] * 39 + ["a"]})
    pq.write_to_dataset(table, tmp_path / "data", partition_cols=["label"])
    source = {"type": "parquet", "path": tmp_path / "data", "classes": ["b", "a"]}
    drawn = indices(parse_lines(run(pipeline(source, "x", weights="balanced"), "--digest").stdout))
    assert drawn.count(0) == 20


@pytest.mark.parametrize(
    ("cells", "keys", "status", "message"),
    [
        (["a", "b", "c"], {"classes": ["a", "b"]}, 2, 'row 2: "c" is not among the classes'),
        (["cat", "Cat"], {"labels": ["label"]}, 2, '"Cat" (row 1; 1 in all) and "cat"'),
        (["a", None], {"labels": ["label"]}, 1, 'row 1: the sample has no "label"'),
        ([1, 2], {"labels": ["label"]}, 2, "holds int64"),
        ([["a"]], {"labels": ["label"]}, 2, "holds list<string>"),
        (["a"], {"labels": ["lable"]}, 2, 'there is no column "lable"'),
    ],
)
def test_mistakes(tmp_path, error, cells, keys, status, message):
    source = tables.parquet(tmp_path / "table", pa.table({"label": cells}))
    assert message in error(source | keys, "label", status=status)


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        (["train-0", "train-1", "val"], {"path": "data", "split": "validation"}),
        (["train-0", "train-1", "val"], {"path": "data/val*"}),
        (["train/0", "train/1", "val/0"], {"path": "data/val/"}),
        (["train/0", "train/1", "val/0"], {"path": "data/val/0.parquet"}),
    ],
)
def test_validation_must_have_the_labels_of_training(tmp_path, load, error, files, keys):
    def write(*names_in_files):
        for file, names in zip(files, names_in_files, strict=True):
            tables.parquet(tmp_path / f"data/{file}.parquet", pa.table({"label": list(names)}))

    source = {"type": "parquet", "labels": ["label"], **keys}
    write("bc", "a", "bc")
    assert '"b" is 0 here and 1 there' in error(source, "label")
    assert load(source | {"classes": list("abc")}, "label").tolist() == [1, 2]
    write("bc", "a", "ab")
    assert load(source, "label").tolist() == [0, 1]


def test_a_label_that_is_read_does_not_get_the_classes_of_another_column(tmp_path, classes):
    source = tables.parquet(tmp_path / "table", tables.photos().append_column("labels", [LABELS]))
    assert classes(source, "labels") == []
    assert classes(source, "image") == CLASSES
