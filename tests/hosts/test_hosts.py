"""Training from a bucket stops on two ranks and resumes on three, with each sample once."""

import importlib.util
import os
import subprocess
import sys

import pytest

from tests.cli import inputs
from tests.cli.outputs import parse_lines
from tests.conftest import ROOT
from tests.data.sources.writers import write_tar
from tests.python.package import FOLDER
from tests.support import servers

pytestmark = pytest.mark.unsanitized

SAMPLES = 54

# When the first process of a PID namespace ends, the kernel ends all that it started.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]


def train(launcher, data, folder):
    for module in {"torch", launcher.removesuffix("run")}:
        if not importlib.util.find_spec(module):
            pytest.skip(f"no {module}")
    if not servers.find_program("minio"):
        pytest.skip("no minio")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PATH": os.environ["PATH"] + ":/usr/sbin"}
    environment["PYTHONPATH"] = os.pathsep.join([str(FOLDER), os.environ.get("PYTHONPATH", ".")])
    wire = ["ip", "link", "add", "type", "veth"]
    if subprocess.run([*ISOLATED, *wire], env=environment, capture_output=True).returncode != 0:
        pytest.skip("this user cannot make network namespaces, or there is no `ip`")

    command = [*ISOLATED, sys.executable, "-m", "tests.hosts.jobs", launcher, data, folder]
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr

    two, three = (parse_lines((folder / name).read_text()) for name in ("two", "three"))
    assert sorted(line["rank"] for line in two) == [0] * 7 + [1] * 7
    assert {line["rank"] for line in three} == {0, 1, 2}
    for epoch in range(2):
        seen = [index for line in two + three if line["epoch"] == epoch for index in line["index"]]
        assert sorted(index for index in seen if index >= 0) == list(range(SAMPLES))


def test_two_hosts_under_torchrun(tmp_path):
    train("torchrun", inputs.make_folder(tmp_path / "data", SAMPLES), tmp_path)


def test_under_ray_train(tmp_path):
    (tmp_path / "data").mkdir()
    for shard in range(3):
        members = []
        for i in range(SAMPLES // 3):
            members += [
                (f"{i}.jpg", inputs.encode(inputs.noise(i), "JPEG")),
                (f"{i}.cls", b"%d" % i),
            ]
        write_tar(tmp_path / "data" / f"{shard}.tar", members)
    train("ray", tmp_path / "data", tmp_path)
