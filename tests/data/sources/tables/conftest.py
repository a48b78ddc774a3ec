import pytest


@pytest.fixture(autouse=True)
def _needs_arrow(arrow):
    pass


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    """Hugging Face's library, with no network and a cache of this test's own."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    module = pytest.importorskip("datasets")
    monkeypatch.setattr(module.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(module.config, "HF_DATASETS_CACHE", tmp_path / "hugging-face")
    return module


@pytest.fixture
def decoded(cache):
    """`decoded()` gives the chunks that have been decoded into the cache, with their inodes."""
    return lambda: {file: file.stat().st_ino for file in cache.rglob("chunk*")}


@pytest.fixture(scope="session")
def yaml(bin_folder):
    if b"install libyaml-dev" in (bin_folder / "stoker-worker").read_bytes():
        pytest.skip("the build has no libyaml")


@pytest.fixture
def classes(pipeline):
    """`classes(source, column)` is what a loader that reads the column gives as its classes."""
    from tests.python.package import st

    def call(source, column):
        with st.Loader(
            st.Pipeline.from_file(pipeline(source, column)), workers=0, device="cpu"
        ) as one:
            return list(one.classes)

    return call
