import numpy as np
import pytest

from tests.data.listings.test_mapped_index import write_records
from tests.data.sources.writers import write_tar
from tests.python.package import run_python, st


def test_listings_are_stored_for_the_source_inside_a_map(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shard = write_tar(tmp_path / "a.tar", [("1.txt", b"x"), ("2.txt", b"y")])
    pipeline = st.Pipeline(st.Map(st.WebDataset(shard), dict)).field("txt")
    stored = st.store_listings(pipeline)
    assert (stored.samples, stored.data_folder, stored.kept) == (2, f"{tmp_path}/", 0)
    assert stored.written == tuple(sorted(map(str, (tmp_path / ".stoker").iterdir())))
    again = st.store_listings(pipeline, tmp_path / "out")
    assert (len(again.written), again.kept) == (1, 1)
    assert again.written[0].startswith(f"{tmp_path}/out/.stoker/")


FORKED = """
import os, sys
import stoker as st

source = st.RecordIO(sys.argv[1])
len(source)
if os.fork() == 0:
    os._exit(int(source[70_003]["label"]))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.unsanitized
def test_a_forked_child_reads_through_a_mapped_index(tmp_path, monkeypatch):
    """As the workers of PyTorch's own loader do."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_records(tmp_path / "a.rec", 80_000)
    (tmp_path / "script.py").write_text(FORKED)
    assert run_python(tmp_path / "script.py", tmp_path / "a.rec").stdout == "3\n"
    assert len(list((tmp_path / "cache").rglob("whole.*"))) == 1


def is_third(sample):
    return sample["n"] % 3 == 0


def doubled(sample):
    return {**sample, "twice": 2 * sample["n"]}


def test_a_map_and_a_filter_read_through_a_mapped_index(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # Columns that nothing reads make the index large, with few samples to filter.
    header = "n,label,w," + ",".join(f"c{i}" for i in range(60))
    rows = "".join(f"{n},{n % 2},{n % 2}{',1234567890' * 60}\n" for n in range(1800))
    (tmp_path / "m.csv").write_text(f"{header}\n{rows}")
    source = st.Manifest(tmp_path / "m.csv")
    for inner, step in [(source, 1), (st.Filter(source, is_third, columns=["n"]), 3)]:
        mapped = st.Map(inner, doubled, columns=["n", "label"])
        pipeline = st.Pipeline(mapped).field("twice").field("key", from_="__key__").weights("w")
        with st.Loader(pipeline.batch(50), device="cpu", workers=1) as loader:
            batch = next(iter(loader.epoch(0)))
            numbers = [index * step for index in batch.index.tolist()]
            assert np.from_dlpack(batch["twice"]).tolist() == [2 * n for n in numbers]
            assert {n % 2 for n in numbers} == {1}
            assert loader.key(1) == f"m.csv, line {step + 2}"
            assert loader.stats().index_bytes > 1 << 20
    assert len(list((tmp_path / "cache").rglob("whole.*"))) == 1
