"""FetchContent from a git URL. The tests share one build, which has no CUDA."""

import re

import pytest

from tests.cli.outputs import parse_lines
from tests.install.elsewhere import like_the_build


@pytest.fixture(scope="module")
def configured(new_machine, copy_project, repository):
    def configure(*options):
        machine = new_machine()
        copy_project(machine)
        url, commit = repository
        machine.run(
            "cmake", "-B", "build", "-GNinja", f"-DURL={url}", f"-DCOMMIT={commit}", *options
        )
        return machine

    return configure


@pytest.fixture(scope="module")
def project(configured, build, tmp_path_factory):
    """Stoker is laid out and compiled as in the checkout, so that ccache knows its objects."""
    options, env = like_the_build(build)
    settings = tmp_path_factory.mktemp("settings") / "stoker.cmake"
    launcher = options.get("CMAKE_CXX_COMPILER_LAUNCHER", "")
    settings.write_text(
        f"set(CMAKE_CXX_COMPILER_LAUNCHER env -C ${{PROJECT_BINARY_DIR}} {launcher})"
    )
    machine = configured(
        *(f"-D{name}={options[name]}" for name in ("CMAKE_CXX_COMPILER", "STOKER_WERROR")),
        *(f"-DCMAKE_{kind}_LINKER_FLAGS=-ffast-math" for kind in ("EXE", "SHARED")),
        f"-DCMAKE_PROJECT_stoker_INCLUDE={settings}",
        "-DSTOKER_CUDA=OFF",
    )
    machine.run("cmake", "--build", "build", env=env)
    return machine


def test_the_program_runs_the_recipe(project, images, expected):
    for env in ({}, {"STOKER_WORKER": "build/own-worker"}):
        assert parse_lines(project.run("build/train", images, env=env).stdout) == expected


def test_only_the_project_is_compiled_with_fast_math(configured):
    machine = configured("-DSTOKER_CUDA=OFF", "-DCMAKE_CXX_FLAGS=-O2 -ffast-math")
    commands = machine.run("ninja", "-C", "build", "-t", "commands", "train").stdout.splitlines()
    compiled = [command for command in commands if " -c " in command]
    (fast,) = (
        each for each in compiled if each.rfind("-ffast-math") > each.rfind("-fno-fast-math")
    )
    assert fast.endswith("/train.cpp")


def test_only_the_project_is_linked_with_fast_math(project):
    def flushes_denormals(file):
        return "set_fast_math" in project.run("nm", file).stdout

    assert flushes_denormals("build/train")
    assert not flushes_denormals("stoker/build/lib/libstoker.so")
    assert not flushes_denormals("stoker/build/bin/stoker-worker")


def test_the_project_is_left_as_it_was(configured):
    machine = configured()
    build = machine.folder / "build"
    cache = (build / "CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert re.findall(r"^(?:CPACK_|BUILD_TESTING|CMAKE_INSTALL_\w+DIR).*", cache, re.M) == []
    assert re.findall(r"^CMAKE_CUDA_ARCHITECTURES:.*real.*", cache, re.M) == []
    assert list(build.glob("*.json")) == list(build.glob("C[PT]*.cmake")) == []

    commands = machine.run("ninja", "-C", "build", "-t", "commands", "all").stdout.splitlines()
    (own,) = (command for command in commands if "-c " in command and "/train.cpp" in command)
    assert re.findall(r" -[fWOD]\S*", own) == []
    assert any(" -o train " in command for command in commands)
    programs = re.findall(r" -o \S*/bin/(\S+)", "\n".join(commands))
    assert programs == ["stoker-worker"]
    assert all("sm_90" in command for command in commands if " -x cu " in command)

    machine.run("cmake", "--install", "build", "--prefix", "installed")
    assert not (machine.folder / "installed").exists()


def test_the_project_may_install_stoker_too(project):
    project.run("cmake", "build", "-DSTOKER_INSTALL=ON")
    project.run(
        "cmake", "--install", "build", "--prefix", "installed", "--component", "stoker_development"
    )
    assert list(project.folder.glob("installed/*/cmake/stoker/stoker-config.cmake"))
