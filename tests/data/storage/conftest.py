import itertools
import json

import pytest

from tests.cli.outputs import error_line
from tests.data.storage import every_source


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return every_source.write_all(tmp_path_factory.mktemp("every_source"))


@pytest.fixture(scope="session")
def bucket(minio, files):
    return f"s3://{minio.bucket(files)}"


@pytest.fixture(scope="session")
def site(nginx, files):
    """The path of `files` on nginx."""
    return nginx.serve(files)


@pytest.fixture
def pipeline(tmp_path):
    """`pipeline(root, name)` writes that entry of `SOURCES`. `source` changes its keys."""
    names = (tmp_path / f"pipeline{number}.json" for number in itertools.count())

    def write(root, name="tar_braces", source=None, **keys):
        spec = json.loads(every_source.pipeline_text(name, root, **keys))
        spec["source"] |= source or {}
        file = next(names)
        file.write_text(json.dumps(spec))
        return file

    return write


@pytest.fixture
def run(stoker):
    return lambda file, *flags, workers=2, **keywords: stoker(
        "run", file, "--digest", "--device", "cpu", "--workers", workers, *flags, **keywords
    )


@pytest.fixture(scope="session")
def on_disk(stoker, files, tmp_path_factory):
    """`on_disk(name)` is the digests of one epoch from local files."""
    folder, known = tmp_path_factory.mktemp("on_disk"), {}

    def digests(name="tar_braces"):
        if name not in known:
            (folder / "pipeline.json").write_text(every_source.pipeline_text(name, files))
            flags = ["--digest", "--device", "cpu", "--workers", 1]
            environment = {"STOKER_CACHE_DIR": str(folder)}
            known[name] = stoker("run", folder / "pipeline.json", *flags, env=environment).stdout
        assert known[name]
        return known[name]

    return digests


@pytest.fixture
def error(run):
    """The error of a run that must fail: when listing (status 2), or at a sample (status 1)."""
    return lambda file, *flags, status=2, **keywords: error_line(
        run(file, *flags, check=False, **keywords), status
    )
