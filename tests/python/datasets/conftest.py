import signal

import pytest


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A test run that a shell started in the background would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True, scope="module")
def kept_workers():
    """The tests of a file share their workers, and no other test finds them running."""
    pytest.importorskip("torch")
    from tests.python.datasets.support import loader_of

    with loader_of([0], num_workers=1) as keeper:
        from stoker._dataset import reserve

        reserve.keep_for(keeper)
        yield
