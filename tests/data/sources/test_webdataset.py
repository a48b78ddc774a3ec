import gzip
import json
import os
import subprocess
import tarfile

import pytest

from tests.cli.outputs import indices, parse_lines
from tests.data.sources.writers import write_tar

webdataset = pytest.importorskip("webdataset")


def shards(path):
    return {"type": "webdataset", "path": path}


def reference(*paths):
    """The samples as the webdataset package groups them."""
    samples = []
    for path in paths:
        with open(path, "rb") as stream:
            files = webdataset.tariterators.tar_file_expander([{"url": "", "stream": stream}])
            samples += webdataset.tariterators.group_by_keys(files)
    return samples


def assert_reads_as_reference(load, pattern, paths):
    samples = reference(*paths)
    columns = [name for name in samples[0] if not name.startswith("__")]
    assert columns
    for column in columns:
        assert load(shards(pattern), column) == [sample[column] for sample in samples]


@pytest.mark.parametrize("pattern", ["upstream/s*", "upstream/c*", "upstream/m*", "upstream/t*"])
def test_public_shards(load, data, pattern):
    folder = data / "formats/webdataset"
    assert_reads_as_reference(load, folder / pattern, sorted(folder.glob(pattern)))


def test_a_key_in_two_shards_is_two_samples(load, data):
    paths = sorted((data / "formats/webdataset/clip-retrieval").iterdir())
    assert len({sample["__key__"] for sample in reference(*paths)}) < 11
    assert_reads_as_reference(load, paths[0].with_name("image{1..4}.tar"), paths)


def test_a_key_does_not_run_on_into_the_next_shard(tmp_path, load):
    write_tar(tmp_path / "a.tar", [("0.txt", b"a"), ("1.txt", b"b")])
    write_tar(tmp_path / "b.tar", [("1.cls", b"0"), ("1.txt", b"c")])
    assert load(shards("?.tar"), "txt") == [b"a", b"b", b"c"]


@pytest.mark.parametrize("world", [2, 3, 5])
def test_uneven_shards_give_every_rank_the_same_steps(tmp_path, pipeline, run, world):
    for shard, count in enumerate([4, 3, 2, 2]):
        write_tar(tmp_path / f"{shard}.tar", [(f"{i}.txt", b"x") for i in range(count)])
    file = pipeline(shards("*.tar"), "txt", batch_size=2, shuffle=True)
    ranks = [
        parse_lines(run(file, "--digest", "--shard", f"{r}/{world}").stdout) for r in range(world)
    ]
    assert len({len(steps) for steps in ranks}) == 1
    assert sorted(i for steps in ranks for i in indices(steps) if i >= 0) == list(range(11))


def test_shards_from_the_webdataset_package(tmp_path, load):
    with webdataset.ShardWriter(str(tmp_path / "s-%03d.tar"), maxcount=4, verbose=0) as writer:
        for i in range(11):
            writer.write({"__key__": f"é{i}", "cls": i, "json": {"i": i}, "bin": bytes(511 + i)})
    assert_reads_as_reference(load, "s-{000..002}.tar", sorted(tmp_path.glob("*.tar")))
    assert [json.loads(row)["i"] for row in load(shards("s-*"), "json")] == list(range(11))


@pytest.mark.parametrize("form", ["gnu", "pax", "ustar", "oldgnu", "v7"])
@pytest.mark.parametrize("compress", [[], ["--gzip"]])
def test_shards_from_gnu_tar(tmp_path, load, form, compress):
    folder = tmp_path / "tree" / ("v2.0" if form == "v7" else "v2.0/" + "long" * 24)
    folder.mkdir(parents=True)
    for name in ["1.left.png", "1.CLS", "2.left.png", "2.cls", "README"]:
        (folder / name).write_text(name * 100)
    flags = [f"--format={form}", "--sort=name", *compress]
    subprocess.run(["tar", "-cf", "a.tar", *flags, "-C", "tree", "."], cwd=tmp_path, check=True)
    assert_reads_as_reference(load, "a.tar", [tmp_path / "a.tar"])
    assert load(shards("a.tar"), "left.png") == [b"1.left.png" * 100, b"2.left.png" * 100]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_what_macos_adds_does_not_split_a_sample(tmp_path, load, form):
    deep = "d/" * 200
    names = ["._1.a", "1.a", "._1.b", "1.b", ".DS_Store", "2.a", "2.b"]
    members = [(deep + name, name.encode()) for name in names]
    members += [("__MACOSX/3.a", b""), ("__meta__/4.a", b"")]
    write_tar(tmp_path / "a.tar", members, format=form)
    assert load(shards("a.tar"), "a", "b") == [[b"1.a", b"2.a"], [b"1.b", b"2.b"]]


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_link_gives_the_data_that_it_leads_to(tmp_path, load, error, form):
    folder = tmp_path / "tree" / ("long" * 30)
    folder.mkdir(parents=True)
    (folder / "2.a").write_text("two")
    (folder / "4.a").write_text("four")
    os.link(folder / "2.a", folder / "3.a")
    (folder / "1.a").symlink_to(f"../{folder.name}/4.a")
    (folder / "5.a").symlink_to("3.a")
    command = ["tar", "-cf", "a.tar", f"--format={form}", "--sort=name", "-C", "tree", "."]
    subprocess.run(command, cwd=tmp_path, check=True)
    expected = [file.read_bytes() for file in sorted(folder.iterdir())]
    assert load(shards("a.tar"), "a") == expected

    (folder / "6.a").symlink_to("/elsewhere/6.a")
    (folder / "7.a").symlink_to("7.a")
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "6.a is a link to /elsewhere/6.a, which is no file in it (2 in" in error(
        shards("a.tar"), "a"
    )
    assert load(shards("a.tar") | {"leave_out": ["links"]}, "a") == expected


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_archives_that_were_joined(tmp_path, load, pack):
    parts = [write_tar(tmp_path / "part", [("1.a", bytes([i]))]).read_bytes() for i in range(3)]
    parts[1] = parts[1][:2048]  # Go's writer adds the end marker, and no padding.
    (tmp_path / "a.tar").write_bytes(b"".join(map(pack, parts)))
    assert load(shards("a.tar"), "a") == [b"\0", b"\1", b"\2"]


@pytest.mark.parametrize("blocks", [1, 20, 100, 128, 2048])
def test_other_blocking_factors(tmp_path, load, error, blocks):
    """Long padding cannot be told from members that were never written."""
    (tmp_path / "1.a").write_text("x")
    subprocess.run(["tar", "-cf", "a.tar", "-b", str(blocks), "1.a"], cwd=tmp_path, check=True)
    source = shards("a.tar")
    if blocks > 20:
        assert "large blocking factor" in error(source, "a")
        source["leave_out"] = ["trailing"]
    assert load(source, "a") == [b"x"]


@pytest.mark.parametrize(
    ("names", "places"),
    [
        ("2.a 1.a 2.b 1.b", [[0, 1], [2, 3]]),
        ("2.a 2.b 1.b 1.a", [[0, 3], [1, 2]]),
        ("1.a 1.b 2.a 1.b 2.b 1.a", [[0, 2, 5], [1, 4, 3]]),
        ("__background__/1.a __background__/1.b", [[0], [1]]),
    ],
)
def test_members_that_lie_apart_are_joined(tmp_path, load, names, places):
    write_tar(tmp_path / "a.tar", [(name, bytes([i])) for i, name in enumerate(names.split())])
    assert [[row[0] for row in rows] for rows in load(shards("a.tar"), "a", "b")] == places


def test_a_gzipped_member_can_be_read_as_it_is_or_inflated(tmp_path, load):
    packed = gzip.compress(b"one") + gzip.compress(b" two")
    write_tar(tmp_path / "a.tar", [("1.txt.gz", packed)])
    assert load(shards("a.tar"), "txt.gz", "txt") == [[packed], [b"one two"]]


def test_a_missing_field_is_a_bad_sample_that_lists_the_others(tmp_path, error, pipeline, run):
    write_tar(tmp_path / "a.tar", [("1.jpg", b"1"), ("2.png", b"2"), ("2.cls", b"0")])
    message = error(shards("a.tar"), "jpg", status=1)
    assert 'a.tar/2: the sample has no "jpg"; it has "png" and "cls"' in message
    masked = run(pipeline(shards("a.tar"), "jpg", on_error="mask"), "--digest")
    assert indices(parse_lines(masked.stdout)) == [0, -1]


@pytest.mark.parametrize(("size", "offset"), [(1000, 0), (1700, 1536), (2100, 1536), (3072, 3072)])
def test_a_shard_cut_short_is_named_with_the_offset(tmp_path, error, size, offset):
    members = [("1.a", bytes(600)), ("2.a", bytes(600))]
    write_tar(tmp_path / "a.tar", members, format=tarfile.GNU_FORMAT)
    os.truncate(write_tar(tmp_path / "b.tar", members, format=tarfile.GNU_FORMAT), size)
    message = error(shards("?.tar"), "a")
    assert "b.tar: the file is cut short" in message
    assert f"offset {offset} " in message


def test_files_that_are_no_shards(tmp_path, error):
    members = [("1.a", b"1"), ("2.a", b"2")]
    whole = write_tar(tmp_path / "whole.tar", members, format=tarfile.GNU_FORMAT).read_bytes()
    write_tar(tmp_path / "xz.tar", members, "w:xz")
    write_tar(tmp_path / "twice.tar", [("1.a", b""), ("1.A", b"")])
    write_tar(tmp_path / "nothing.tar", [("README", b"")])
    (tmp_path / "damaged.tar").write_bytes(whole[:1024] + b"x" + whole[1025:])
    (tmp_path / "cut.tgz").write_bytes(gzip.compress(whole)[:-5])
    (tmp_path / "empty.tar").touch()
    for path, words in {
        "xz.tar": "compressed with xz",
        "twice.tar": 'has "a" twice',
        "nothing.tar": "nothing.tar: it has no samples",
        "damaged.tar": "offset 1024 has a damaged header",
        "cut.tgz": "cut.tgz: the file is cut short",
        "empty.tar": "it is empty",
        "/dev/null": "it is a pipe or a device",
        "pipe:cat whole.tar": "use /dev/stdin or a named pipe",
        "ftp://bucket/{0..9}.tar": "is a URL",
        "{whole,gone}.tar": "gone.tar is missing",
        "gone*.tar": "no file matches",
        "{0..99999999999}.tar": "more than the limit",
        ".": "it is a folder",
    }.items():
        assert words in error(shards(path), "a")


def test_paths_keep_their_order_and_globs_are_sorted(tmp_path, load):
    (tmp_path / "[v1]/deep").mkdir(parents=True)
    (tmp_path / "[v1]/deep/loop").symlink_to("..")
    for name in ["8", "9", "10", "._9", "deep/7"]:
        write_tar(tmp_path / f"[v1]/{name}.tar", [("1.a", name.encode())])
    for path, expected in [
        ("[v1]/{8..10}.tar", "8 9 10"),
        ("[v1]/*.tar", "10 8 9"),
        ("[v1]/**/*.tar", "10 8 9 deep/7"),
        (["[v1]/9.tar", "[v1]/{deep/7,[78]}.tar"], "9 deep/7 8"),
    ]:
        assert load(shards(path), "a") == expected.encode().split()
