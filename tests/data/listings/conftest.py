import pytest

from tests.data.sources.conftest import cache, error, load, pipeline, run  # noqa: F401


@pytest.fixture
def digests(run):  # noqa: F811
    """`digests(file, *flags)` is what a run prints. `digests.log` is then its stderr."""

    def call(file, *flags, **keywords):
        done = run(file, "--digest", *flags, **keywords)
        call.log = done.stderr
        return done.stdout

    return call
