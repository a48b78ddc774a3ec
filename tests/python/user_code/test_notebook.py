"""A real kernel, whose cells are in no file that a worker could import."""

import os
import sys

import pytest

from tests.python.package import FOLDER

pytest.importorskip("ipykernel")
jupyter_client = pytest.importorskip("jupyter_client")

CELLS = [
    "import numpy as np, stoker as st\nSCALE = 2",
    """
class Squares:
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return np.full(2, index * index * SCALE), "ab"[: 1 + index % 2]
""",
    """
def run(workers):
    pipeline = st.Pipeline(Squares()).field("x").field("n", lambda text: len(text)).batch(4)
    with st.Loader(pipeline, workers=workers, device="cpu") as loader:
        batch = next(loader.epoch(0))
        print(batch.to_host("x")[:, 0].tolist(), batch.to_host("n").tolist())
run(2)
""",
    "SCALE = 3\nrun(1)\nrun(0)",
    "Squares.__getitem__ = lambda self, index: (index // (index - 3), '')\nrun(1)",
]


def test_classes_and_functions_from_cells_run_in_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(FOLDER), prepend=os.pathsep)
    manager = jupyter_client.KernelManager(ip="127.0.0.1", connection_file=str(tmp_path / "k.json"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=tmp_path)
    client = manager.blocking_client()
    printed = []

    def listen(message):
        if message["content"].get("name") == "stdout":
            printed.append(message["content"]["text"])

    try:
        client.start_channels()
        client.wait_for_ready(timeout=300)
        *good, last = (
            client.execute_interactive(cell, output_hook=listen, timeout=300)["content"]
            for cell in CELLS
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [reply.get("evalue") for reply in good] == [None] * 4
    assert "".join(printed) == "[0, 2, 8, 18] [1, 2, 1, 2]\n" + "[0, 3, 12, 27] [1, 2, 1, 2]\n" * 2
    assert last["ename"] == "SampleError"
    assert "sample 3: python: ZeroDivisionError" in last["evalue"]
    assert "index // (index - 3)" in last["evalue"]
