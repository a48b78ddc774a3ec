"""Which files of a folder are read."""

import json
import shutil

import pytest

from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import pa, pq


@pytest.fixture
def folder(tmp_path):
    """`folder(*names)` writes files that each hold their own name, and returns the source."""

    def write(*names):
        for name in names:
            write = tables.parquet if ".parquet" in name else tables.arrow
            source = write(tmp_path / "data" / name, pa.table({"name": [name]}))
        return source | {"path": tmp_path / "data"}

    return write


def shards(stem, count, end=".parquet"):
    return [f"{stem}-{number:05}-of-{count:05}{end}" for number in range(count)]


@pytest.mark.parametrize(
    ("split", "wanted", "others"),
    [
        ("train", shards("data/train", 2), [*shards("data/test", 1), *shards("data/train_sft", 1)]),
        ("train_sft", shards("data/train_sft", 2, "-9f3a.parquet"), shards("data/train", 1)),
        ("train", ["default/train/0000.parquet", "default/train/0001.parquet"], ["test/0.parquet"]),
        ("validation", ["my_val.parquet"], ["train.parquet", "extra.parquet"]),
        ("extra", ["extra.parquet"], ["train.parquet"]),
        ("b", ["split=b/part-0.parquet"], ["split=a/part-0.parquet"]),
        ("train", shards("food-train", 2, ".arrow"), ["food-test.arrow"]),
        (None, shards("data/train", 2), ["_hidden.parquet", ".cache/a.parquet"]),
        (None, ["a.parquet", "b/c.parquet", "d.parquet.gzip"], []),
        ("train", ["year=1/train.parquet", "year=2/train.parquet"], ["year=1/test.parquet"]),
    ],
)
def test_a_split_is_found_by_its_name(folder, load, split, wanted, others):
    source = folder(*others, *wanted) | {"split": split}
    assert load(source, "name") == [name.encode() for name in wanted]


@pytest.mark.parametrize(
    ("names", "keys", "message"),
    [
        (["train.parquet", "test.parquet"], {}, '"test" and "train" (choose one with source.split'),
        (["train.parquet", "more.parquet"], {}, '"train", and files of no split'),
        (["train.parquet"], {"split": "test"}, 'it has no split "test"; it has "train"'),
        (["a.parquet"], {"split": "test"}, "show no split"),
        ([*shards("en/train", 1), *shards("fr/train", 1)], {}, 'such as "en/" and "fr/"'),
        (["en/train/0.parquet", "fr/train/0.parquet"], {}, 'such as "en/" and "fr/"'),
        (["train.parquet", "fr/train.parquet"], {}, 'such as "./" and "fr/"'),
        (shards("train", 3)[:2], {}, "train-00002-of-00003.parquet is missing"),
        (["_delta_log/0.parquet", "a.parquet"], {}, "Delta or Iceberg"),
        (["a.arrow"], {"type": "parquet"}, "use the source arrow"),
    ],
)
def test_an_unclear_folder_is_refused(folder, error, names, keys, message):
    assert message in error(folder(*names) | keys, "name")


def test_two_datasets_in_hugging_faces_cache_are_not_joined(tmp_path, folder, error):
    source = folder("cola/1.0/glue-train.arrow", "sst2/1.0/glue-train.arrow")
    for name in "cola", "sst2":
        (tmp_path / f"data/{name}/1.0/dataset_info.json").write_text("{}")
    assert "2 folders in it have a dataset's files" in error(source, "name")


def test_a_parquet_file_without_its_suffix_is_not_skipped(tmp_path, folder, error, load):
    source = folder("a.parquet")
    (tmp_path / "data/LICENSE").write_text("MIT")
    shutil.copy(tmp_path / "data/a.parquet", tmp_path / "data/000000_0")
    assert "000000_0 is a Parquet file" in error(source, "name")
    assert load(source | {"leave_out": ["unlisted"]}, "name") == [b"a.parquet"]


def test_a_split_needs_a_folder(tmp_path, folder, error):
    source = folder("train.parquet") | {"path": tmp_path / "data/train.parquet", "split": "train"}
    assert "source.split needs a folder" in error(source, "name")


def test_patterns_and_folders_are_joined(tmp_path, folder, load):
    source = folder("a/train.parquet", "b/1.parquet", "b/2.parquet")
    source["path"] = [tmp_path / "data/b/*.parquet", tmp_path / "data/a"]
    assert load(source, "name") == [b"b/1.parquet", b"b/2.parquet", b"a/train.parquet"]


def test_partitions_are_columns(tmp_path, load):
    table = pa.table({"x": [1, 2, 3], "year": [2020, 2021, 2021], "town": ["a b", "c/d", "7"]})
    pq.write_to_dataset(table, tmp_path / "data", partition_cols=["year", "town"])
    x, year, town = load({"type": "parquet", "path": tmp_path / "data"}, "x", "year", "town")
    loaded = {"x": x.tolist(), "year": year.tolist(), "town": [name.decode() for name in town]}
    assert loaded == pq.read_table(tmp_path / "data").to_pydict()
    assert year.dtype == "int32"


def test_saved_splits(tmp_path, datasets, load, error):
    parts = {"train": [1, 2, 3], "held-out": [4]}
    splits = {name: datasets.Dataset.from_dict({"x": rows}) for name, rows in parts.items()}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "data", num_shards={"train": 2})
    source = {"type": "arrow", "path": tmp_path / "data"}
    # This leaves a file of its results in the folder.
    datasets.load_from_disk(tmp_path / "data")["train"].map(lambda row: {"x": 0})
    assert len(list((tmp_path / "data/train").glob("*.arrow"))) == 3

    for split, rows in parts.items():
        assert load(source | {"split": split}, "x").tolist() == rows
    assert '"held-out" and "train"' in error(source, "x")

    shutil.rmtree(tmp_path / "data/held-out")
    (tmp_path / "data/train/data-00001-of-00002.arrow").unlink()
    assert "data-00001-of-00002.arrow" in error(source, "x")
    (tmp_path / "data/train/state.json").write_text(json.dumps({"_data_files": [1]}))
    assert "state.json does not list the files" in error(source, "x")
