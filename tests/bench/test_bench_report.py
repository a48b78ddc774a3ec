from typing import Any

import pytest

from bench.harness.contenders import CONTENDERS
from bench.harness.dataset import Dataset
from bench.harness.machine import Machine
from bench.harness.options import default_workers
from bench.harness.report import render_report
from bench.harness.results import Results, Run


@pytest.fixture
def results() -> Results:
    return Results(Machine("Xeon", 8, ["H200"]), Dataset(100, 10, 10**7, True), [2, 8], 3.0, 3)


def add(results: Results, name: str, workers: int | None, *values: float, **output: Any) -> None:
    results.runs += [Run(name, workers, i, value, output) for i, value in enumerate(values)]


def rows(results: Results, title: str) -> list[list[str]]:
    lines = render_report(results, CONTENDERS).splitlines()
    return [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines if title in line]


def test_ratios_compare_medians_at_the_same_worker_count(results: Results) -> None:
    add(results, "stoker-gpu", 2, 900, 5000, 800)
    add(results, "libjpeg", 2, 1000, 1100, 10)
    add(results, "torch-tuned", 2, 600)
    add(results, "stoker-gpu", 8, 3000)
    add(results, "libjpeg", 8, 4000)
    assert [row[:5] for row in rows(results, "Stoker, decode = gpu")] == [
        ["2", "900", "800-5,000", "0.90", "1.50"],
        ["8", "3,000", "3,000-3,000", "0.75", ""],
    ]


def test_the_first_batch_is_timed_from_the_cuda_context(results: Results) -> None:
    add(results, "stoker-gpu", 2, 900, first_batch_seconds=1.0, device_ready_seconds=0.7)
    assert rows(results, "Stoker, decode = gpu")[0][6:8] == ["0.30", "0.70"]


def test_any_worker_count_is_compared_with_nvjpeg(results: Results) -> None:
    add(results, "stoker-gpu", 2, 900)
    add(results, "nvjpeg-hardware", None, 300)
    assert rows(results, "Stoker, decode = gpu")[0][5] == "3.00"


def test_a_format_is_compared_with_its_own_yardstick(results: Results) -> None:
    add(results, "stoker-folder", 2, 1000)
    add(results, "stoker-tar", 2, 970)
    assert rows(results, "Stoker, tar")[0][3:5] == ["0.970", "stoker-folder"]


def test_the_link_is_shown_in_its_own_unit(results: Results) -> None:
    add(results, "link", None, 55.04, 54.0, 56.0)
    assert rows(results, "Pinned link")[0][:2] == ["55.0 GB/s", "54.0-56.0"]


def test_whatever_is_missing_is_explained(results: Results) -> None:
    results.skipped["link"] = "no GPU"
    results.failed["libjpeg"] = "exit status 1"
    report = render_report(results, CONTENDERS)
    for expected in ("Cut short", "Skipped link: no GPU", "Failed libjpeg", "exit status 1"):
        assert expected in report


@pytest.mark.parametrize(
    ("cores", "workers"), [(1, [1]), (2, [1, 2]), (12, [2, 4, 8, 11, 12]), (16, [2, 4, 8, 15, 16])]
)
def test_default_workers_double_up_to_the_cores(cores: int, workers: list[int]) -> None:
    assert default_workers(cores) == workers
