import numpy as np

from tests.data.sources.writers import write_tar
from tests.python.package import st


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
