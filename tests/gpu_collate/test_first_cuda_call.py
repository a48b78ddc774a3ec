import re

import pytest
from PIL import Image


@pytest.mark.parametrize(("device", "loads"), [("auto", ["5"]), ("cpu", [])])
def test_workers_exist_before_the_first_cuda_call(stoker, bin_folder, tmp_path, device, loads):
    driver = bin_folder.parent / "tests" / "counting_driver"
    if not (driver / "libcuda.so.1").exists():
        pytest.skip("this build has no CUDA back end")
    Image.new("RGB", (32, 32)).save(tmp_path / "a.png")
    result = stoker(
        "run", tmp_path, "--workers", "5", "--device", device, env={"LD_LIBRARY_PATH": str(driver)}
    )
    assert re.findall(r"the driver was loaded with (\d+) workers", result.stderr) == loads
