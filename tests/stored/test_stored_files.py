"""The pipeline files and states of every release open, and resume to the batches that it gave."""

import pytest

from tests.stored import replay


@pytest.mark.parametrize("record", replay.stored("pipelines"))
def test_a_stored_state_resumes_to_the_same_batches(
    tmp_path, stoker, bin_folder, stored_data, record
):
    if record["name"] == "own_source" and not (bin_folder / "stoker-example-worker").exists():
        pytest.skip("this build has no examples")
    file, state = tmp_path / "pipeline.json", tmp_path / "state.json"
    file.write_text(record["pipeline"].replace(f'"{replay.STORED_FOLDER}', f'"{stored_data}'))
    state.write_text(record["state"])
    assert len(record["batches"]["0/1"]) >= 4
    assert replay.batches_after(stoker, file, state, bin_folder) == record["batches"]
