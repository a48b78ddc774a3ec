"""pip, from a git URL and from a wheel. The wheel is the one that pip built from the URL."""

import subprocess
import sys
import zipfile

import pytest

from tests.cli.outputs import parse_lines
from tests.conftest import ROOT
from tests.install.elsewhere import like_the_build, matching

# A user's script, whose function runs in Python workers.
SQUARES = """
import stoker as st

class Numbers:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index

if __name__ == "__main__":
    square = st.Function(lambda number: number * number)
    numbers = st.Pipeline(st.Dataset(Numbers(), columns=("x",))).field("x", square).batch(4)
    with st.Loader(numbers, workers=1) as loader:
        print([batch.to_host("x").tolist() for batch in loader.epoch(0)])
"""


def install(machine, *arguments, **keywords):
    subprocess.run([sys.executable, "-m", "venv", machine.folder / "venv"], check=True, timeout=600)
    machine.run("venv/bin/pip", "install", *arguments, **keywords)


@pytest.fixture(scope="module")
def from_git(new_machine, repository, build):
    machine = new_machine()
    url, commit = repository
    options, env = like_the_build(build)
    env |= {
        "SKBUILD_BUILD_DIR": "build",
        "SKBUILD_CMAKE_BUILD_TYPE": options.pop("CMAKE_BUILD_TYPE"),
        "CMAKE_ARGS": " ".join(f"'-D{name}={value}'" for name, value in options.items()),
        "PIP_NO_CACHE_DIR": "",
        "PIP_CACHE_DIR": machine.folder / "cache",
    }
    install(machine, f"git+{url}@{commit}", env=env)
    return machine


@pytest.fixture(scope="module")
def wheel(from_git, tmp_path_factory):
    """With the libraries that it needs, as `./dev package` makes it."""
    (built,) = (from_git.folder / "cache").rglob("*.whl")
    folder = tmp_path_factory.mktemp("wheel")
    command = [ROOT / "tools/bundle_wheel.sh", sys.executable, built, folder]
    subprocess.run(command, check=True, timeout=600)
    (file,) = folder.glob("*.whl")
    return file


@pytest.fixture
def check_install(check_command, images, expected):
    def check(machine):
        check_command(machine, "venv/bin/stoker", machine.folder / "venv")
        assert "--socket" in machine.run("venv/bin/stokerd", "--help").stdout
        (machine.folder / "train.py").write_text((ROOT / "tests/install/train.py").read_text())
        assert parse_lines(machine.run("venv/bin/python", "train.py", images).stdout) == expected
        (machine.folder / "squares.py").write_text(SQUARES)
        assert machine.run("venv/bin/python", "squares.py").stdout == "[[0, 1, 4, 9]]\n"

    return check


def test_pip_installs_a_git_url(from_git, check_install):
    check_install(from_git)


def test_the_wheel_needs_none_of_the_libraries_that_built_it(
    wheel, from_git, plain_machine, check_install
):
    names = (
        "avif",
        "deflate",
        "fmt",
        "gif",
        "isal",
        "jpeg",
        "png16",
        "sndfile",
        "spdlog",
        "tiff",
        "webp",
        "webpdemux",
    )
    libraries = matching(*(f"usr/lib/*/lib{name}.so.*" for name in names))
    assert from_git.without(*libraries).run("venv/bin/stoker", "--version", check=False).returncode

    bare = plain_machine.without(from_git.folder, *libraries)
    install(bare, wheel)
    check_install(bare)


def test_the_wheel_holds_one_library_and_nothing_for_cpp(wheel):
    assert "manylinux" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert len([name for name in names if "libstoker" in name]) == 1
    assert [name for name in names if name.endswith((".hpp", ".cpp", ".cmake", ".a"))] == []
