"""What the device `auto` does when the driver fails to start."""

import pytest
from PIL import Image

from tests.cli.outputs import error_line

OLD_DRIVER, NO_DEVICE, MISMATCH = 35, 100, 803


@pytest.fixture
def run(stoker, bin_folder, tmp_path):
    driver = bin_folder.parent / "tests" / "failing_driver"
    if not (driver / "libcuda.so.1").exists():
        pytest.skip("this build has no CUDA back end")
    Image.new("RGB", (32, 32)).save(tmp_path / "a.png")

    def call(status, visible="0", device="auto"):
        env = {
            "LD_LIBRARY_PATH": str(driver),
            "STOKER_TEST_CUINIT": str(status),
            "CUDA_VISIBLE_DEVICES": visible,
        }
        return stoker("run", tmp_path, "--workers", 1, "--device", device, env=env, check=False)

    return call


@pytest.mark.parametrize(("status", "remedy"), [(OLD_DRIVER, "Update"), (MISMATCH, "restart")])
def test_a_gpu_that_cannot_be_used_is_an_error_with_its_remedy(run, status, remedy):
    line = error_line(run(status), 1)
    assert remedy in line
    assert 'set the device to "cpu"' in line
    assert run(status, device="cpu").returncode == 0


@pytest.mark.parametrize(
    ("status", "visible"), [(NO_DEVICE, "0"), (MISMATCH, ""), (MISMATCH, "-1")]
)
def test_without_a_gpu_the_cpu_is_used(run, status, visible):
    done = run(status, visible)
    assert (done.returncode, "using the CPU back end" in done.stderr) == (0, True)
