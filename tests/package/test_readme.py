"""Runs the code in README.md, on the CPU, for two epochs where it says 90.

A block or a command that this file cannot run, and that no other test runs, fails.
"""

import itertools
import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.cli import inputs
from tests.conftest import ROOT
from tests.package.references import exists

pytestmark = pytest.mark.unsanitized

README = (ROOT / "README.md").read_text()
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
PHOTOS = 256

# Commands that build or install, and the tests that do the same.
RUN_ELSEWHERE = {
    r"\./dev package": "install/test_deb.py::test_it_depends_on_libraries_alone",
    r"(sudo )?apt install \S+\.deb": (
        "install/test_deb.py::test_dpkg_installs_it_and_a_project_uses_it"
    ),
    r"\./dev install": "install/test_dev_install.py::test_it_installs_for_the_whole_system",
    r"pip install (\.|git\+\S+)": "install/test_pip.py::test_pip_installs_a_git_url",
    r"pip install \S+\.whl": (
        "install/test_pip.py::test_the_wheel_needs_none_of_the_libraries_that_built_it"
    ),
}

# What the README's code leaves to its reader.
CPP = """
#include <cstdio>
{outside}
void train_step(const stoker::Tensor& images, const stoker::Tensor& labels, stoker::Stream) {{
  std::printf("%ld %ld\\n", long(images.size()), long(labels.size()));
}}
int main() {{
{inside}
}}
"""
PYTHON = """
def train_step(images, labels):
    print(images.flatten().shape[0], labels.shape[0])
"""
STEP = f"{PHOTOS * 3 * 224 * 224} {PHOTOS}"


def blocks(language):
    found = [code for name, code in FENCED.findall(README) if name == language]
    return [re.sub(r"\bcuda\b", "cpu", re.sub(r"\b90\b", "2", code)) for code in found]


def commands():
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture
def run(bin_folder, tmp_path):
    """Runs a command in a folder that has imagenet/train, and gives its output."""
    inputs.make_folder(tmp_path / "imagenet/train", PHOTOS)
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(bin_folder.parent / "python")}
    return lambda *words: subprocess.check_output(
        words, cwd=tmp_path, env=env, text=True, timeout=600
    )


@pytest.fixture
def prefix(run, bin_folder, tmp_path):
    run("cmake", "--install", bin_folder.parent, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def test_every_block_is_of_a_kind_that_is_run():
    assert {language for language, _ in FENCED.findall(README)} <= {"cmake", "cpp", "python", "sh"}
    assert re.findall(r"```|~~~|<pre|\n\n(?:    |\t).*", FENCED.sub("", README)) == []


def test_the_cpp_trains(run, prefix, tmp_path):
    """The C++ blocks make one program, and each CMake block builds it."""
    lines = "".join(blocks("cpp")).splitlines()
    outside = [line for line in lines if line.startswith(("#include", "namespace"))]
    inside = [line for line in lines if line not in outside]
    source = CPP.format(outside="\n".join(outside), inside="\n".join(inside))
    (tmp_path / "train.cpp").write_text(source)

    plain = "find_package(stoker REQUIRED)\ntarget_link_libraries(train PRIVATE stoker::stoker)\n"
    built = []
    for number, code in enumerate(blocks("cmake") or [plain]):
        head = "cmake_minimum_required(VERSION 3.25)\nproject(train CXX)\n"
        if "add_executable" not in code:
            head += "add_executable(train train.cpp)\n"
        (tmp_path / "CMakeLists.txt").write_text(head + code)
        folder = tmp_path / f"build{number}"
        places = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DFETCHCONTENT_SOURCE_DIR_STOKER={ROOT}"]
        run("cmake", "-B", folder, "-GNinja", "-DSTOKER_CUDA=OFF", *places)
        # Compiling Stoker once more is left to tests/install.
        if "FetchContent" not in code:
            run("cmake", "--build", folder)
            built.append(run(folder / "train").splitlines())
    assert built
    assert all(steps == [STEP, STEP] for steps in built)


def test_the_python_trains(run, bin_folder, tmp_path):
    """The Python blocks make one script."""
    if not blocks("python"):
        pytest.skip("the README has no Python")
    if not (bin_folder.parent / "python/stoker").exists():
        pytest.skip("this build has no Python module")
    (tmp_path / "train.py").write_text("\n".join([PYTHON, *blocks("python")]))
    assert STEP in run(sys.executable, "train.py").splitlines()


def is_stoker(words):
    return words[0] == "stoker"


def test_the_commands_run(run, bin_folder):
    outputs = [run(bin_folder / "stoker", *words[1:]) for words in filter(is_stoker, commands())]
    assert any(f"{PHOTOS} samples" in output for output in outputs)


@pytest.mark.parametrize("words", list(itertools.filterfalse(is_stoker, commands())), ids=" ".join)
def test_any_other_command_is_run_elsewhere(words):
    in_ci = re.findall(r"^run (\S+)", (ROOT / ".ci/run").read_text(), re.M)
    tests = [
        test for pattern, test in RUN_ELSEWHERE.items() if re.fullmatch(pattern, " ".join(words))
    ]
    assert any(map(exists, tests)) or (words[0] == "./dev" and words[1] in in_ci)
