"""Runs the pretraining guide's program, and then again from its checkpoint with another mixture."""

import numpy as np
import pytest

from tests.data.sources.writers import write_megatron
from tests.guides.test_programs import run, torch  # noqa: F401

pytest.importorskip("transformers")

SMALL = "--length 16 --layers 1 --vocabulary 400"


def test_pretraining_goes_on_with_other_weights(run, tmp_path, capsys):  # noqa: F811
    # Each token is in one document only, and its hundreds say which corpus that is in.
    for number, name in enumerate(["web", "code", "math"], 1):
        documents = np.split(100 * number + np.arange(96), np.cumsum([9, 7, 5, 11] * 3)[:-1])
        write_megatron(tmp_path / name, [[each] for each in documents])

    run(f"pretraining.py web=3 code=1 --steps 1 --batch-size 4 {SMALL}")
    assert "web: 75% of this run, 0.50 passes in all" in capsys.readouterr().out
    batches = run(f"pretraining.py math=2 web=1 code=1 --steps 1 --batch-size 8 {SMALL}")
    tokens = torch.cat([batch["input_ids"].flatten() for batch in batches]).tolist()
    assert len(set(tokens)) == len(tokens)
    assert np.bincount(np.array(tokens) // 100).tolist() == [0, 5 * 16, 3 * 16, 4 * 16]
    assert capsys.readouterr().out.splitlines()[1:] == [
        "math: 50% of this run, 0.67 passes in all",
        "web: 25% of this run, 0.83 passes in all",
        "code: 25% of this run, 0.50 passes in all",
    ]
    assert torch.load(tmp_path / "checkpoint.pt")["optimizer"]["state"][0]["step"] == 2
