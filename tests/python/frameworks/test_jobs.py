import importlib.util

import pytest

from tests.python.frameworks.jobs import run_jobs
from tests.python.package import st  # noqa: F401


def require(*packages):
    """Skips without importing them, which would take seconds."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"{package} is not installed")


def test_ranks_that_do_not_divide_an_epoch_are_noticed(tmp_path):
    require("torch")
    run_jobs("rank_jobs", tmp_path)


def test_the_frameworks_give_pytorchs_results(tmp_path):
    require("accelerate", "lightning", "transformers")
    run_jobs("framework_jobs", tmp_path)
