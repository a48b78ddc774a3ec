import importlib

import pytest


@pytest.fixture(scope="session")
def rig():
    """PyTorch is slow to import, so only this fixture and the tests themselves do it."""
    pytest.importorskip("torchvision")
    return importlib.import_module("tests.python.native.rig")
