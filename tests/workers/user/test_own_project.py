"""A project that adds Stoker as docs/guides/cpp-extensions.md says."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.mark.unsanitized  # It runs nothing of the build.
def test_stoker_is_optimised_unless_the_project_chooses(tmp_path):
    (tmp_path / "stoker").symlink_to(ROOT)
    (tmp_path / "worker.cpp").touch()
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(own CXX)\n"
        "add_subdirectory(stoker)\n"
        "stoker_add_worker(own-worker worker.cpp)\n"
    )

    def flags(build_type):
        """Those of the project's worker, and of one of Stoker's sources."""
        options = [f"-DCMAKE_BUILD_TYPE={build_type}", "-DCMAKE_CXX_FLAGS=", "-DSTOKER_CUDA=OFF"]
        command = ["cmake", "-B", "build", "-GNinja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=1", *options]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
        entries = json.loads((tmp_path / "build" / "compile_commands.json").read_text())
        return [
            next(entry["command"] for entry in entries if target in entry["command"]).split()
            for target in ("own-worker.dir", "stoker_codecs.dir")
        ]

    worker, library = flags("")
    assert "-ffp-contract=off" in worker
    assert "-O3" not in worker
    assert "-O3" in library
    assert "-O3" not in flags("Debug")[1]
