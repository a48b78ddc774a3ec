import stoker as st
from tests.data.sources.writers import write_tar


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
