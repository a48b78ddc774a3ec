"""`stoker index`, and loaders that find what it stored."""

import base64
import json
import os
import shutil
import zlib
from pathlib import Path

import pytest

from tests.cli.outputs import error_line
from tests.data.listings import datasets
from tests.data.sources.writers import write_tar

EVERY_FORMAT = pytest.mark.parametrize("kind", datasets.FORMATS)
VERSION_1 = Path(__file__).parents[2] / "stored" / "listings_version_1.json"


def copied(source):
    return {**source, "accept": ["copies"]}


@EVERY_FORMAT
def test_a_stored_listing_gives_the_same_batches_and_states_without_a_scan(
    tmp_path, stoker, pipeline, digests, error, cache, kind
):
    source, *columns = datasets.write(tmp_path / "data", kind)
    file = pipeline(source, *columns, shuffle=True, batch_size=20)
    expected = digests(file, "--save-state", tmp_path / "scanned.json")
    assert "96 samples; wrote" in stoker("index", file).stdout
    datasets.empty(cache)
    assert digests(file, "--save-state", tmp_path / "stored.json") == expected
    assert "listing" not in digests.log
    assert (tmp_path / "stored.json").read_text() == (tmp_path / "scanned.json").read_text()

    datasets.spoil_for_scanning(tmp_path / "data", kind)
    trusting = pipeline(copied(source), *columns, shuffle=True, batch_size=20)
    assert digests(trusting) == expected
    assert ".data: " in error(source, *columns)


@EVERY_FORMAT
def test_listings_of_version_1_still_open(tmp_path, pipeline, digests, cache, kind):
    source, *columns = datasets.write(tmp_path / "data", kind)
    file = pipeline(copied(source), *columns)
    expected = digests(file)
    datasets.spoil_for_scanning(tmp_path / "data", kind)
    stored = json.loads(VERSION_1.read_text())[kind]
    # The index of the whole source, and then the listings of its files alone.
    for names in [
        [name for name in stored if name.endswith(".index") == whole] for whole in (1, 0)
    ]:
        if not names:
            continue
        datasets.empty(cache)
        datasets.empty(tmp_path / "data/.stoker")
        (tmp_path / "data/.stoker").mkdir()
        for name in names:
            content = zlib.decompress(base64.b64decode(stored[name]))
            (tmp_path / "data/.stoker" / name).write_bytes(content)
        assert digests(file) == expected


def test_a_shards_listing_serves_any_set_of_shards(tmp_path, stoker, pipeline, load, cache):
    source, *_ = datasets.write(tmp_path / "data", "webdataset")
    file = pipeline(source, "cls")
    stoker("index", file)
    write_tar(tmp_path / "data/2.data", [("new.cls", b"9")])
    assert "wrote 2 listings" in (said := stoker("index", file).stdout)
    assert "kept 2" in said

    (tmp_path / "data/2.data").unlink()
    datasets.spoil_for_scanning(tmp_path / "data", "webdataset")
    datasets.empty(cache)
    one = copied({**source, "path": "data/1.data"})
    assert load(one, "cls") == [b"%d" % (n % 5) for n in range(48, 96)]


@pytest.mark.parametrize("kind", ["webdataset", "manifest"])
def test_a_change_that_keeps_size_and_date_is_noticed(tmp_path, stoker, pipeline, digests, kind):
    source, *columns = datasets.write(tmp_path / "data", kind)
    file = pipeline(source, *columns)
    before = digests(file)
    stoker("index", file)
    path = tmp_path / "data/0.data"
    if kind == "webdataset":  # Two samples change places.
        datasets.write_webdataset(tmp_path / "other", [*range(8), 9, 8, *range(10, 48)])
        datasets.overwrite_keeping_date(path, (tmp_path / "other").read_bytes())
    else:
        relabelled = path.read_bytes().replace(b'4, "ids": [9', b'3, "ids": [9')
        datasets.overwrite_keeping_date(path, relabelled)
    after = digests(file)
    assert "is not used: 0.data has other dates" in digests.log
    shutil.rmtree(tmp_path / "data/.stoker")
    assert before != after == digests(file, env={"XDG_CACHE_HOME": str(tmp_path / "other cache")})


def test_copies_of_the_data(tmp_path, stoker, pipeline, digests):
    source, *columns = datasets.write(tmp_path / "data", "recordio")
    stoker("index", pipeline(source, *columns))
    shutil.copytree(tmp_path / "data", tmp_path / "copy")
    source["path"] = "copy/*.data"
    expected = digests(pipeline(source, *columns))
    assert "listing" not in digests.log

    os.utime(tmp_path / "copy/1.data")
    assert digests(pipeline(source, *columns)) == expected
    assert 'add "copies" to source.accept' in digests.log
    assert digests(pipeline(copied(source), *columns)) == expected
    assert "listing" not in digests.log

    path = tmp_path / "copy/1.data"
    path.write_bytes(path.read_bytes().replace(b"Sample 95", b"Sample 00"))
    assert digests(pipeline(copied(source), *columns)) != expected
    assert "1.data has changed" in digests.log


def test_the_order_of_an_idx_file_is_part_of_a_listing(tmp_path, stoker, pipeline, load):
    (tmp_path / "a.rec").write_bytes(b"".join(datasets.image_record(n, b"data") for n in (0, 1)))
    source = {"type": "recordio", "path": "a.rec"}
    for lines, labels in [(None, [0, 1]), ("0 36\n1 0\n", [1, 0]), ("0 0\n1 36\n", [0, 1])]:
        if lines:
            (tmp_path / "a.idx").write_text(lines)
        assert load(source, "label").tolist() == labels
        stoker("index", pipeline(source, "label"))


def test_a_damaged_listing_is_not_used(tmp_path, stoker, pipeline, digests, cache):
    file = pipeline(*datasets.write(tmp_path / "data", "webdataset"))
    expected = digests(file)
    stoker("index", file)
    whole = {path: path.read_bytes() for path in (tmp_path / "data/.stoker").iterdir()}
    for damage, reason in [
        (lambda data: data[:100], "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        (lambda data: data[:8] + b"\2" + data[9:], "it has version 2"),
    ]:
        for path, data in whole.items():
            path.write_bytes(damage(data))
        datasets.empty(cache)
        assert digests(file) == expected
        assert reason in digests.log


def test_listings_can_go_to_another_folder(tmp_path, stoker, pipeline, digests, cache):
    (tmp_path / "data").mkdir()
    source, *columns = datasets.write(tmp_path / "data/a", "recordio")
    datasets.write(tmp_path / "data/b", "recordio")
    file = pipeline({**source, "path": "data/**/*.data"}, *columns)
    expected = digests(file)
    assert f"to {tmp_path}/data/" in stoker("index", file, "-o", tmp_path / "out").stdout
    assert not list((tmp_path / "data").rglob(".stoker"))
    folders = {path.parent for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert folders == {tmp_path / "out" / name / ".stoker" for name in ("", "a", "b")}

    shutil.copytree(tmp_path / "out", tmp_path / "data", dirs_exist_ok=True)
    datasets.empty(cache)
    assert digests(file) == expected
    assert "listing" not in digests.log
    assert not list(cache.rglob("recordio*"))


def test_what_cannot_be_stored(tmp_path, stoker, pipeline):
    (tmp_path / "t.bin").write_bytes(bytes(range(200)))
    tokens = {"type": "tokens", "path": "t.bin", "dtype": "uint16", "length": 10}
    assert "no listing" in stoker("index", pipeline(tokens, "tokens")).stdout

    source, *columns = datasets.write(tmp_path / "data", "recordio")
    (tmp_path / "data/2.data").touch()
    assert "it is empty" in error_line(stoker("index", pipeline(source, *columns), check=False), 2)
    assert not list((tmp_path / "data").glob(".stoker/*.index"))
    (tmp_path / "data/2.data").unlink()
    blocked = stoker("index", pipeline(source, *columns), "-o", tmp_path / "t.bin", check=False)
    assert "cannot write" in error_line(blocked, 1)
