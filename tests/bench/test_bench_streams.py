import json

from tests.cli import inputs
from tests.python.package import run_python


def test_it_times_photos_and_finds_the_memory_of_lanes_flat(tmp_path):
    flags = "--files", 1, "--seconds", 0.01, "--workers", 1, "--items", 500_000
    only = "--only", "folder", "generated", "generated_memory"
    done = run_python("-m", "bench.streams", inputs.make_folder(tmp_path, 4), *flags, *only)
    _, generated, memory = map(json.loads, done.stdout.splitlines())
    assert generated["times_folder"] > 0
    # Keeping the items would take 40 MB. Pages shared with other tests' processes move the figure.
    sizes = memory["megabytes_after_each_tenth"]
    assert sizes[-1] < sizes[1] + 20
