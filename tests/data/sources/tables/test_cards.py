"""What a folder's README.md and dataset_info.json say about its files and classes."""

import json

import pytest

from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import pa

pytestmark = pytest.mark.usefixtures("yaml")

CARD = """---
license: mit
configs:
- config_name: en
  default: true
  data_files:
  - split: train
    path: [en/b-*, "en/a-*"]
  - split: held_out  # Its name says otherwise.
    path: en/train.parquet
- config_name: fr
  data_files: fr/**
- config_name: de
  data_dir: de
---
# A dataset
---
"""
FILES = ["en/a-0", "en/b-0", "en/train", "en/unused", "fr/0", "fr/x/1", "de/train", "de/test"]


@pytest.fixture
def hub(tmp_path):
    """`hub(card)` writes files that each hold their own name, and returns the source."""

    def write(card=CARD):
        for name in FILES:
            tables.parquet(tmp_path / f"hub/{name}.parquet", pa.table({"name": [name]}))
        (tmp_path / "hub/README.md").write_bytes(card.encode())
        return {"type": "parquet", "path": tmp_path / "hub"}

    return write


@pytest.mark.unsanitized
def test_a_card_assigns_the_files_as_in_datasets(hub, load, datasets):
    source = hub()
    for config, split in [(None, "train"), ("en", "held_out"), ("fr", "train"), ("de", "test")]:
        expected = datasets.load_dataset(str(source["path"]), config, split=split)["name"]
        loaded = load(source | {"config": config, "split": split}, "name")
        assert [name.decode() for name in loaded] == list(expected)


def test_a_card_as_windows_saves_it(hub, load):
    source = hub("\ufeff" + CARD.replace("\n", "\r\n"))
    assert load(source | {"config": "fr"}, "name") == [b"fr/0", b"fr/x/1"]


@pytest.mark.parametrize(
    ("card", "keys", "message"),
    [
        (CARD, {}, '"held_out" and "train" (choose one with source.split'),
        (CARD, {"config": "es"}, 'README.md: it has no configuration "es"'),
        (CARD.replace("true", "false"), {}, '"en", "fr" and "de" (choose one with source.config'),
        (CARD.replace("a-*", "c-*"), {"split": "train"}, '"en/c-*": no file matches'),
        (CARD.replace("b-*,", "b-*],"), {}, "line 8: its YAML cannot be read"),
        (CARD.replace("path:", "paths:"), {}, "not in the form that Hugging Face reads"),
        (CARD.replace("data_dir: de", "filters: [[a, ==, 1]]"), {"config": "de"}, "has filters"),
        ("---\nconfigs: " + "[" * 100_000 + "\n---\n", {}, "nested too deeply"),
        ("# No YAML", {"config": "en"}, "it lists no configurations"),
    ],
    ids=range(9),
)
def test_an_unclear_card_is_refused(hub, error, card, keys, message):
    assert message in error(hub(card) | keys, "name")


FEATURES = """---
dataset_info:
  features:
  - name: label
    dtype:
      class_label:
        names:
          '1': cat
          '0': 'no'
          '2': ant
---
"""
INFO = {"features": {"label": {"_type": "ClassLabel", "names": ["no", "cat", "ant"]}}}


@pytest.mark.parametrize("labels", [[2, 0], ["ant", "no"]])
@pytest.mark.parametrize(
    ("name", "text"),
    [("README.md", FEATURES), ("dataset_info.json", json.dumps(INFO))],
    ids=["card", "info"],
)
def test_classes_that_only_a_description_has(tmp_path, load, classes, name, text, labels):
    tables.parquet(tmp_path / "hub/data/train.parquet", pa.table({"label": labels}))
    (tmp_path / "hub" / name).write_text(text)
    source = {"type": "parquet", "path": tmp_path / "hub"}
    assert load(source, "label").tolist() == [2, 0]
    assert classes(source, "label") == ["no", "cat", "ant"]


def test_a_stored_index_is_not_believed_once_the_card_has_changed(tmp_path, stoker, pipeline, load):
    tables.parquet(tmp_path / "hub/train.parquet", pa.table({"label": ["ant", "no"]}))
    (tmp_path / "hub/README.md").write_text(FEATURES)
    source = {"type": "parquet", "path": tmp_path / "hub"}
    stoker("index", pipeline(source, "label"))
    (tmp_path / "hub/README.md").write_text(FEATURES.replace("ant", "bee").replace("cat", "ant"))
    assert load(source, "label").tolist() == [1, 0]
