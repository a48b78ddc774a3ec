"""Parquet and Arrow files beside Python code, which has a pyarrow of its own."""

import os

import numpy as np
import pytest

from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import CLASSES, LABELS, PHOTOS, ROWS, pa
from tests.python.package import run_python, st

pytestmark = pytest.mark.usefixtures("arrow")

# Each process imports pyarrow after Stoker has loaded Arrow, or before.
BESIDE_PYARROW = """
import sys
import stoker as st

if sys.argv[2] == "before":
    import pyarrow.parquet

def add_rows(sample):
    import pyarrow.parquet

    labels = pyarrow.parquet.ParquetFile(FILE).read(use_threads=False)["label"]
    return {"size": len(sample["image"]), "rows": len(labels)}

FILE = sys.argv[1]
if __name__ == "__main__":
    source = st.Parquet(FILE)
    print(add_rows(source[0])["size"], len(source[49]["image"]))
    mapped = st.Pipeline(st.Map(source, add_rows)).field("size").field("rows").batch(50)
    with st.Loader(mapped, workers=1, device="cpu") as loader:
        (batch,) = loader.epoch(0)
        print(batch.to_host("size").sum(), batch.to_host("rows").min())
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_source_has_its_rows(tmp_path):
    table = tables.photos(caption=[None, *["a cat"] * (ROWS - 1)], ids=tables.TOKENS)
    source = st.Parquet(tables.parquet(tmp_path / "table", table, **tables.VERBATIM)["path"])
    assert len(source) == ROWS
    row = source[-2]
    assert row.pop("ids").tolist() == tables.TOKENS[-2]
    assert row == {"image": PHOTOS[-2], "image.path": "48.jpg", "label": 1, "caption": "a cat"}
    assert "caption" not in source[0]


@pytest.mark.parametrize(
    ("column", "classes"), [("label", CLASSES), ("objects.kind", ["a", "b"]), ("id", CLASSES)]
)
def test_the_classes_are_those_of_the_class_label_that_is_read(tmp_path, column, classes):
    datasets = pytest.importorskip("datasets")
    features = {
        "id": datasets.Value("int8"),
        "label": datasets.ClassLabel(names=CLASSES),
        "objects": datasets.List({"kind": datasets.ClassLabel(names=["a", "b"])}),
    }
    row = {"id": 7, "label": -1, "objects": [{"kind": 1}]}
    datasets.Dataset.from_list([row], datasets.Features(features)).save_to_disk(tmp_path / "saved")
    pipeline = st.Pipeline(st.Arrow(tmp_path / "saved")).field(column)
    with st.Loader(pipeline, workers=0, device="cpu") as loader:
        assert list(loader.classes) == classes


def test_types_that_python_has_registered_with_arrow(tmp_path):
    datasets = pytest.importorskip("datasets")
    grids = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    features = datasets.Features({"grid": datasets.Array2D((2, 3), "float32")})
    rows = datasets.Dataset.from_dict({"grid": list(grids)}, features)
    for name in "ab":
        rows.to_parquet(tmp_path / f"data/{name}.parquet")
    pipeline = st.Pipeline(st.Parquet(tmp_path / "data")).field("grid").batch(4)
    assert st.Parquet(tmp_path / "data")[1]["grid"].tolist() == grids[1].tolist()
    with st.Loader(pipeline, workers=0, device="cpu") as loader:
        assert next(loader.epoch(0)).to_host("grid").tolist() == grids.tolist() * 2


def test_a_filter_and_a_map_read_only_their_columns(tmp_path):
    file = tmp_path / "table"
    tables.parquet(file, tables.photos(ids=tables.TOKENS, other=pa.array([[b""]] * ROWS)))
    dogs = st.Filter(st.Parquet(file), lambda row: row["label"] == 1, columns=["label"])
    longer = st.Map(dogs, lambda row: {"ids": [*row["ids"], 0]}, columns=["ids"])
    pipeline = st.Pipeline(longer).field("ids", st.Concat()).batch(ROWS)
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        loaded = next(loader.epoch(0)).to_host("ids").tolist()
    rows = [ids for ids, label in zip(tables.TOKENS, LABELS, strict=True) if label == 1]
    assert loaded == [token for ids in rows for token in [*ids, 0]]
    assert len(list((tmp_path / "cache").rglob("chunk*"))) == 5


@pytest.mark.unsanitized
@pytest.mark.parametrize("when", ["before", "after"])
def test_beside_the_users_pyarrow(tmp_path, when):
    """STOKER_OTHER_PYARROW names a folder that has another version than the build's."""
    tables.parquet(tmp_path / "table", tables.photos())
    (tmp_path / "script.py").write_text(BESIDE_PYARROW)
    other = os.environ.get("STOKER_OTHER_PYARROW")
    with pytest.MonkeyPatch.context() as patch:
        if other:
            patch.setenv("PYTHONPATH", other, prepend=os.pathsep)
        done = run_python(tmp_path / "script.py", tmp_path / "table", when)
    sizes = list(map(len, PHOTOS))
    assert done.stdout.split() == list(map(str, [sizes[0], sizes[-1], sum(sizes), ROWS]))
