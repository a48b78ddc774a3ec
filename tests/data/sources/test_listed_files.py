"""The source `file_list`, and the policy "defer"."""

import numpy as np
import pytest

from tests.python.package import st


def listing(folder, names, labels):
    (folder / "names").write_bytes("\0".join(map(str, names)).encode())
    np.array(labels, "<i8").tofile(folder / "labels")
    source = st.FileList(folder / "names", folder / "labels")
    return st.Pipeline(source).field("file").field("label").batch(len(names) or 1)


def test_files_are_read_as_they_are_when_they_are_loaded(tmp_path):
    (tmp_path / "one").write_text("1")
    pipeline = listing(tmp_path, ["one", tmp_path / "one"], [-5, 1 << 50])
    with st.Loader(pipeline, device="cpu", workers=1) as loader:
        batch = next(iter(loader.epoch(0)))
        assert batch.bytes("file") == [b"1", b"1"]
        assert batch.to_host("label").tolist() == [-5, 1 << 50]
        (tmp_path / "new").write_text("22")
        (tmp_path / "new").replace(tmp_path / "one")
        assert next(iter(loader.epoch(99))).bytes("file") == [b"22", b"22"]


def test_any_number_of_bad_samples_can_be_deferred_without_a_warning(tmp_path, capfd):
    pipeline = listing(tmp_path, ["names", *["missing"] * 150], range(151))
    with st.Loader(pipeline.on_error("defer"), device="cpu", workers=1) as loader:
        batch = next(iter(loader.epoch(0)))
        assert batch.index.tolist() == [0] + [-1] * 150
        assert [error.index for error in batch.errors] == list(range(1, 151))
        assert f"{tmp_path}/missing: cannot open" in batch.errors[0].message
    assert "missing" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("names", "labels", "problem"),
    [([], [], "names no files"), (["a", "b"], [1], "expected 8 for each of 2 files")],
)
def test_a_list_that_cannot_be_right_is_refused(tmp_path, names, labels, problem):
    with pytest.raises(st.PipelineError, match=problem):
        st.Loader(listing(tmp_path, names, labels), device="cpu", workers=1)
