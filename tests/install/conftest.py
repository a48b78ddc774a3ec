"""Each way to install Stoker, tried where neither the checkout nor the build can be seen."""

import json
import shutil
import subprocess

import pytest

from tests.cli import inputs
from tests.cli.outputs import parse_lines
from tests.conftest import ROOT
from tests.install.elsewhere import NAMESPACE, Machine, matching

PHOTOS = 300


@pytest.fixture(scope="session")
def build(bin_folder):
    return bin_folder.parent


@pytest.fixture(scope="session")
def version(stoker):
    return stoker("--version").stdout.split()[-1]


@pytest.fixture(scope="session")
def new_machine(build, tmp_path_factory):
    if subprocess.run([*NAMESPACE, "true"], check=False).returncode != 0:
        pytest.skip("mount namespaces are not allowed here")
    return lambda: Machine(tmp_path_factory.mktemp("user"), (ROOT, build))


@pytest.fixture
def machine(new_machine):
    """It has what it takes to build Stoker."""
    return new_machine()


@pytest.fixture
def plain_machine(machine):
    """It has a compiler and CMake, but no CUDA, and no headers of Stoker's dependencies."""
    folders = ("boost", "CLI", "fmt", "isa-l", "nlohmann", "protozero", "spdlog")
    headers = (*folders, "jpeglib.h", "png.h", "zlib.h")
    packages = ("usr/lib/*/cmake", "usr/share/cmake", "usr/local/cuda*")
    return machine.without(*matching(*packages, *(f"usr/include/{name}" for name in headers)))


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    files = {
        f"class{i % 3}/{i}.jpg": inputs.encode(inputs.noise(i, 64, 48), "JPEG")
        for i in range(PHOTOS)
    }
    return inputs.write_files(tmp_path_factory.mktemp("images"), files)


@pytest.fixture(scope="session")
def expected(stoker, images):
    """The build's digests of the training recipe."""
    digests = parse_lines(stoker("run", images, "--digest").stdout)
    assert [len(digest["index"]) for digest in digests] == [256, PHOTOS - 256]
    return digests


@pytest.fixture(scope="session")
def check_command(images, expected):
    """Checks that this `stoker` runs the recipe, with a worker from the folder `home`."""

    def check(machine, program, home):
        assert parse_lines(machine.run(program, "run", images, "--digest").stdout) == expected
        worker = json.loads(machine.run(program, "doctor", "--json").stdout)["worker_program"]
        assert worker.startswith(f"{home.resolve()}/")

    return check


@pytest.fixture(scope="session")
def copy_project():
    def copy(machine):
        shutil.copytree(ROOT / "tests/install/project", machine.folder, dirs_exist_ok=True)
        shutil.copytree(ROOT / "examples/own_code", machine.folder / "own_code")

    return copy


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The URL and the commit of a repository that holds the working tree as it is."""
    folder = tmp_path_factory.mktemp("repository")

    def git(*words, cwd=folder):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words]
        return subprocess.check_output(command, cwd=cwd, text=True)

    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git("init", "--quiet")
    git("add", "--all")
    git("commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "The working tree")
    return folder.as_uri(), git("rev-parse", "HEAD").strip()
