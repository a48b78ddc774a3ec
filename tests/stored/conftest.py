import pytest

from tests.stored import examples


@pytest.fixture(scope="session")
def stored_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    examples.write_data(folder)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
