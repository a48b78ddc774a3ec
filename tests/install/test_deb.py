"""The Debian package."""

import os
import re
import subprocess

import pytest

from tests.cli.outputs import parse_lines
from tests.install.elsewhere import forgetting, line


@pytest.fixture(scope="module")
def package(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    subprocess.run(["cpack", "-B", folder], cwd=build, check=True, timeout=600)
    (file,) = folder.glob("*.deb")
    return file


def test_it_depends_on_libraries_alone(package, version):
    def field(name):
        return subprocess.check_output(["dpkg-deb", "--field", package, name], text=True).strip()

    assert (field("Package"), field("Version")) == ("stoker", version)
    names = [each.split()[0] for each in field("Depends").split(", ")]
    for wanted in ("libc6", "libdeflate", "libjpeg", "libpng", "libspdlog", "libstdc++"):
        assert any(name.startswith(wanted) for name in names)
    assert [name for name in names if re.search("-dev|cuda|nvidia|python|stoker", name)] == []


def test_dpkg_installs_it_and_a_project_uses_it(
    package, plain_machine, copy_project, images, expected
):
    if os.geteuid() != 0:
        pytest.skip("only root can run dpkg")
    copy_project(plain_machine)
    done = plain_machine.script(
        line("dpkg", "--no-triggers", "--install", package) + " >&2",
        line("/usr/bin/stoker", "run", images, "--digest"),
        "cmake -B build -GNinja -DCMAKE_IGNORE_PREFIX_PATH=/usr/local >&2",
        "cmake --build build --target train >&2",
        line("build/train", images),
        first=forgetting("/etc", "/usr", "/var"),
    )
    assert parse_lines(done.stdout) == expected * 2
