"""A batch depends on the pipeline, the data, the shard and its position, and on nothing else."""

import pytest

from tests.cli.inputs import AUGMENT, DECODE, encode, noise, write_files, write_pipeline
from tests.cli.outputs import dumped, indices, parse_lines

FIELDS = {
    "train": {"from": "image", "ops": [*AUGMENT, {"op": "normalize", "dtype": "bfloat16"}]},
    "evaluate": {
        "from": "image",
        "ops": [
            DECODE,
            {"op": "resize", "size": 40, "interpolation": "bicubic"},
            {"op": "center_crop", "size": 33},
            {"op": "normalize", "dtype": "float16", "layout": "channels_last"},
        ],
    },
    "padded": {
        "from": "image",
        "ops": [
            {"op": "decode_image", "mode": "gray"},
            {"op": "random_crop", "size": [30, 50], "padding": 4, "pad_if_needed": True},
        ],
    },
    "file": {"from": "image"},
    "label": {},
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, digests):
    """A pipeline over JPEGs and PNGs of many sizes, and its digests from no worker at all."""
    root = tmp_path_factory.mktemp("mixed")
    files = {}
    for i in range(90):
        pixels = noise(i, width=9 + i * 37 % 300, height=7 + i * 53 % 200)
        jpeg = encode(pixels, "JPEG", subsampling=i % 3, progressive=i % 5 == 0)
        files[f"{i % 4}/{i}.jpg"] = jpeg if i % 4 else encode(pixels)
    keys = {"fields": FIELDS, "batch_size": 16, "shuffle": True, "seed": 7, "last_batch": "pad"}
    file = write_pipeline(root / "mixed.json", write_files(root / "images", files), **keys)
    expected = digests(file, "--epochs", 2, "--workers", 0)
    assert len(expected) == 12
    return file, expected


@pytest.mark.parametrize("workers", [0, 1, 3, 16])
def test_workers_and_device_change_no_byte(digests, mixed, device, workers):
    file, expected = mixed
    assert digests(file, "--epochs", 2, "--workers", workers, "--device", device) == expected


@pytest.mark.parametrize("flags", [["--prefetch", 1], ["--prefetch", 30], ["--memory", "4MiB"]])
def test_prefetch_and_memory_change_no_byte(digests, mixed, flags):
    file, expected = mixed
    assert digests(file, "--epochs", 2, "--workers", 2, *flags) == expected


def test_staging_changes_no_byte_and_is_announced(run, mixed, gpu):
    file, expected = mixed
    flags = ["--digest", "--epochs", 2, "--workers", 3, "--device", "cuda"]
    done = run(file, *flags, env={"STOKER_PIN_RINGS": "0"})
    assert parse_lines(done.stdout) == expected
    assert any(line.startswith("stoker:") and "stag" in line for line in done.stderr.splitlines())
    assert "(staged)" in done.stderr


def test_photos_are_the_same_on_every_device(digests, data, device):
    expected = digests(data / "imagenet", "--workers", 0)
    assert digests(data / "imagenet", "--workers", 3, "--device", device) == expected


@pytest.mark.parametrize("folder", ["imagenet", "formats"])
def test_who_decodes_changes_no_byte(run, pipeline, data, gpu, folder):
    whole = {"from": "image", "ops": [DECODE, {"op": "center_crop", "size": 600}]}
    keys = {"batch_size": 32, "on_error": "mask", "max_error_rate": 1}
    left_out = ["empty", "loose_files"]
    source = {"type": "image_folder", "path": str(data / folder), "leave_out": left_out}
    file = pipeline(data / folder, source=source, fields={**FIELDS, "whole": whole}, **keys)
    workers, on_gpu = (
        run(file, "--digest", "--epochs", 3, "--device", "cuda", "--jpeg", who)
        for who in ("workers", "gpu")
    )
    assert on_gpu.stdout == workers.stdout != ""
    assert " 0% decoded on the GPU" in workers.stderr
    assert " 0% decoded on the GPU" not in on_gpu.stderr
    assert folder != "imagenet" or "100% decoded on the GPU\n" in on_gpu.stderr


def test_decoding_on_a_gpu_that_is_not_used_is_only_a_warning(run, mixed):
    file, expected = mixed
    done = run(file, "--digest", "--epochs", 2, "--device", "cpu", "--jpeg", "gpu")
    assert parse_lines(done.stdout) == expected
    assert "so the workers decode" in done.stderr


def test_order_and_draws_are_those_of_earlier_releases(digests, pipeline, folder_of):
    """If this fails, every user's saved run has changed: fix the code, not the numbers."""
    crop = [DECODE, {"op": "random_crop", "size": 20, "padding": 3}]
    fields = {"image": {"ops": AUGMENT}, "crop": {"from": "image", "ops": crop}}
    file = pipeline(folder_of(10), fields=fields, batch_size=5, shuffle=True, seed=42)
    found = [(line["index"], *line["crc32"].values()) for line in digests(file, "--epochs", 2)]
    assert found == [
        ([2, 4, 5, 1, 9], 2855840379, 2710592312),
        ([7, 3, 6, 8, 0], 519798370, 1593853502),
        ([1, 9, 8, 5, 7], 2917736162, 4011583263),
        ([4, 0, 2, 6, 3], 2367570835, 2058425453),
    ]


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 63, 64, 65, 255, 256, 257])
def test_each_sample_comes_once_an_epoch(digests, pipeline, folder_of, count):
    found = indices(digests(pipeline(folder_of(count), batch_size=7, shuffle=True), "--epochs", 2))
    assert sorted(found[:count]) == sorted(found[count:]) == list(range(count))
    assert count < 63 or sorted(found[:count]) != found[:count] != found[count:]


def test_neighbouring_seeds_share_no_order(digests, pipeline, folder_of):
    orders = set()
    for seed in range(3):
        file = pipeline(folder_of(64), batch_size=64, shuffle=True, seed=seed)
        orders |= {tuple(line["index"]) for line in digests(file, "--epochs", 3)}
    assert len(orders) == 9


def test_copies_of_one_picture_get_independent_crops(run, pipeline, tmp_path):
    picture = encode(noise(0, 200, 150))
    folder = write_files(tmp_path / "copies", {f"a/{i}.png": picture for i in range(64)})

    def crops(seed, name):
        file = pipeline(folder, batch_size=8, seed=seed)
        run(file, "--workers", 4, "--epochs", 2, "--dump", tmp_path / name)
        return [row.tobytes() for row in dumped(tmp_path / name, "image")]

    first = crops(1, "first")
    assert len(set(first)) == 128
    assert crops(1, "again") == first
    assert not set(crops(2, "other")) & set(first)


def test_adding_a_field_changes_no_other(digests, pipeline, folder_of):
    both = {"extra": {"from": "image", "ops": AUGMENT}, "image": {"ops": AUGMENT}}
    (alone,) = digests(pipeline(folder_of(10), batch_size=10))
    (together,) = digests(pipeline(folder_of(10), batch_size=10, fields=both))
    assert alone["crc32"]["image"] == together["crc32"]["image"] != together["crc32"]["extra"]
