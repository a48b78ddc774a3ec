"""The `state_dict` of every release resumes to the batches that it gave."""

import pytest

from tests.python.package import st
from tests.stored import examples, replay

pytest.importorskip("torch")


@pytest.mark.parametrize("record", replay.stored("state_dicts"))
def test_a_stored_state_dict_finishes_its_epoch(tmp_path, record):
    examples.write_data(tmp_path)
    loader = examples.torch_loaders(st, tmp_path)[record["name"]]()
    loader.load_state_dict(record["state_dict"])
    assert len(record["batches"]) >= 4
    assert examples.as_lists(loader) == record["batches"]
