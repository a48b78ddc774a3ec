import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from bench.harness.dataset import Dataset
from bench.harness.machine import Machine
from bench.harness.plan import Contender, Job, Program, Setup
from bench.harness.results import Results
from bench.harness.runner import Runner

REPORT = "print(json.dumps({'samples_per_second': 100, 'pid': os.getpid()}), flush=True)"


def python(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    lines = ["import json, os, signal, sys", *(job.contender.arguments[0] for job in jobs)]
    return [sys.executable, "-c", "\n".join(lines)]


def contender(name: str, code: str = REPORT, slow_to_start: bool = False) -> Contender:
    return Contender(name, name, Program(python, slow_to_start), (code,))


def run(*contenders: Contender, timeout: float = 60) -> tuple[Results, list[int]]:
    """Two repeats with 1 and 2 workers. Also returns how many runs there were at each save."""
    machine = Machine("Xeon", 2, [])
    results = Results(machine, Dataset(1, 1, 1, True), [1, 2], seconds=1, repeats=2)
    saves: list[int] = []
    setup = Setup(Path(), Path(), Path(), 1, machine)
    Runner(setup, results, timeout, lambda: saves.append(len(results.runs))).run(contenders)
    return results, saves


def test_repeats_are_interleaved_and_saved_as_they_come() -> None:
    results, saves = run(contender("a"), contender("b"))
    assert [f"{run.contender}{run.workers}" for run in results.runs] == ["a1", "b1", "a2", "b2"] * 2
    assert saves == list(range(9))
    assert results.complete


def test_a_slow_starter_is_started_once_a_repeat() -> None:
    results, _ = run(contender("a", slow_to_start=True), contender("b", slow_to_start=True))
    assert len(results.runs) == 8
    assert len({run.output["pid"] for run in results.runs}) == 2


def test_banners_and_indented_json_are_understood() -> None:
    code = "print('hello'); print(json.dumps({'a': {'b': 1}, 'samples_per_second': 7}, indent=1))"
    results, _ = run(contender("a", code))
    assert [run.value for run in results.runs] == [7] * 4


def test_a_contender_that_cannot_run_is_skipped_with_its_reason() -> None:
    results, _ = run(
        replace(contender("a"), obstacle=lambda setup: "no GPU"),
        contender("b", "print(json.dumps({'skipped': 'no engine'}))"),
    )
    assert results.skipped == {"a": "no GPU", "b": "no engine"}
    assert not results.runs
    assert not results.failed


@pytest.mark.parametrize("shares_a_process", [False, True])
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("sys.exit('out of memory')", "exit status 1\nout of memory"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"),
        ("sys.exit(0)", "without printing a result"),
        ("print('{oops}')", "expected a JSON object"),
        ("print(json.dumps({'samples_per_second': 0}))", "expected a positive"),
    ],
)
def test_a_failure_is_listed_and_the_rest_go_on(
    code: str, reason: str, shares_a_process: bool
) -> None:
    results, _ = run(
        contender("bad", code, shares_a_process), contender("good", REPORT, shares_a_process)
    )
    assert list(results.failed) == ["bad"]
    assert reason in results.failed["bad"]
    assert [run.contender for run in results.runs] == ["good"] * 4


def test_a_crash_after_the_result_is_still_a_failure() -> None:
    results, _ = run(contender("a", f"{REPORT}; sys.exit(3)"))
    assert "exit status 3" in results.failed["a"]


def test_a_program_that_hangs_is_stopped() -> None:
    results, _ = run(contender("a", "signal.pause()"), timeout=0.2)
    assert "timed out" in results.failed["a"]
