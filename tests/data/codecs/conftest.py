import subprocess

import pytest

from tests.data.codecs.server import Server


@pytest.fixture(scope="module")
def server(bin_folder):
    program = bin_folder.parent / "tests" / "codec_server"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Server(process)
    assert process.returncode == 0
