"""Each of the library's folders includes only those before it, and none includes a front door."""

import re

import pytest

from tests.conftest import ROOT

LIBRARY = ["base", "pipeline", "data", "shm", "workers", "gpu_collate", "loader"]
FRONT_DOORS = ["daemon", "cli", "python", "bench", "examples"]


@pytest.mark.parametrize("folder", LIBRARY + FRONT_DOORS)
def test_a_folder_includes_only_those_before_it(folder):
    before = LIBRARY[: LIBRARY.index(folder)] if folder in LIBRARY else LIBRARY
    forbidden = {*LIBRARY, *FRONT_DOORS, "tests"} - {*before, folder}
    sources = [
        file for file in (ROOT / folder).rglob("*") if file.suffix in (".cpp", ".hpp", ".cu")
    ]
    assert sources
    wrong = [
        f"{file.relative_to(ROOT)} includes {included}/"
        for file in sources
        for included in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE)
        if included in forbidden
    ]
    assert wrong == []
