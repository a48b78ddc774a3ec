import pytest

from tests.python.shapes import pictures


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Pictures of `pictures.SIZES`, which tests share and must not change."""
    return pictures.write_folder(tmp_path_factory.mktemp("pictures"), pictures.SIZES)
