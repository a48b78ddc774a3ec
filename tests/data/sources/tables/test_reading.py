"""What is read and decoded, and what happens when a file, the cache or Arrow is damaged or gone."""

import os
import random

import pytest

from tests.cli.outputs import dumped, parse_lines
from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import LABELS, PHOTOS, ROWS, pa, pq

# Their chunks are too large to be kept in a worker's memory.
BLOBS = [random.Random(row).randbytes(10_000) for row in range(ROWS)]


def spoil(file, begin, size):
    content = bytearray(file.read_bytes())
    content[begin : begin + size] = b"\xff" * size
    file.write_bytes(content)


def chunk_of(file, group, column):
    chunk = pq.read_metadata(file).row_group(group).column(column)
    return chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size


@pytest.mark.parametrize("form", ["parquet", "stream", "file"])
def test_cells_that_lie_verbatim_are_read_in_place(tmp_path, load, decoded, cache, form):
    table = pa.table({"blob": BLOBS, "label": LABELS})
    if form == "parquet":
        source = tables.parquet(tmp_path / "table", table, **tables.VERBATIM)
    else:
        source = tables.arrow(tmp_path / "table", table, form)
    assert load(source, "blob", "label")[0] == BLOBS
    assert decoded() == {}
    assert sum(file.stat().st_size for file in cache.rglob("*") if file.is_file()) < 10_000


def test_a_large_index_is_kept_and_mapped(tmp_path, pipeline, run, cache):
    rows = range(100_000)
    table = pa.table({"text": [f"row {row}" for row in rows], "label": rows})
    source = tables.parquet(tmp_path / "table", table, row_group_size=30_000, **tables.VERBATIM)
    chosen = [0, 29_999, 30_000, 99_999]
    file = pipeline(source, "text", "label", subset={"indices": chosen})
    for attempt in ("made", "found", "mended"):
        run(file, "--dump", tmp_path / attempt)
        assert dumped(tmp_path / attempt, "f1").tolist() == chosen
        text = dumped(tmp_path / attempt, "f0").tobytes().decode()
        assert text == "".join(f"row {row}" for row in chosen)
        (index,) = cache.glob("index-*/whole.*")
        if attempt == "found":
            spoil(index, 100_000, index.stat().st_size - 200_000)


def test_an_index_of_many_row_groups_is_kept(tmp_path, pipeline, run, cache):
    table = pa.table({"text": ["a"] * 15_000})
    source = tables.parquet(tmp_path / "table", table, row_group_size=1, write_statistics=False)
    assert run(pipeline(source, "text", subset={"indices": [14_999]}), "--digest").stdout
    assert len(list(cache.glob("index-*/whole.*"))) == 1


def test_a_row_group_is_decoded_once_for_all_workers_and_runs(tmp_path, pipeline, stoker, decoded):
    source = tables.parquet(tmp_path / "table", pa.table({"blob": BLOBS, "unused": PHOTOS}))
    file = pipeline(source, "blob", shuffle=True, batch_size=2)

    def load():
        flags = ("--device", "cpu", "--workers", 3, "--epochs", 2, "--digest")
        return stoker("run", file, *flags, env={"STOKER_LOG": "debug"})

    first = load()
    assert first.stderr.count("decoding row group") == len(decoded()) == 5
    again = load()
    assert (again.stderr.count("decoding row group"), again.stdout) == (0, first.stdout)

    spoil(min(decoded(), key=lambda chunk: chunk.name), 20_000, 8)
    mended = load()
    assert mended.stdout == first.stdout
    assert "was damaged, and is made again" in mended.stderr


def test_without_a_cache_a_worker_keeps_what_it_decodes(tmp_path, load):
    source = tables.parquet(tmp_path / "table", pa.table({"blob": BLOBS}))
    env = {"XDG_CACHE_HOME": "/dev/null", "TMPDIR": "/dev/null", "STOKER_LOG": "debug"}
    assert load(source, "blob", env=env) == BLOBS
    assert load.log.count("decoding row group") == 5
    assert "each worker decodes row groups for itself" in load.log


def test_row_groups_pass_through_a_cache_that_is_smaller_than_the_data(tmp_path, load, decoded):
    blobs = [random.Random(row).randbytes(400_000) for row in range(ROWS)]
    source = tables.parquet(tmp_path / "table", pa.table({"blob": blobs}), row_group_size=2)
    assert load(source, "blob", env={"STOKER_CACHE_SIZE": "8M", "TMPDIR": "/dev/null"}) == blobs
    assert "for itself" not in load.log
    assert 0 < len(decoded()) < 20


def test_damage_spoils_only_its_own_column_and_row_group(tmp_path, pipeline, stoker, load, error):
    file = tmp_path / "table"
    source = tables.parquet(file, pa.table({"a": BLOBS, "b": PHOTOS, "c": LABELS}))
    spoil(file, *chunk_of(file, 1, 0))
    spoil(file, *chunk_of(file, 1, 2))
    assert load(source, "b") == PHOTOS
    checked = stoker("check", pipeline(source, "a"), "--workers", 1, check=False).stdout
    assert [row for row in range(ROWS) if f"row {row}:" in checked] == list(range(12, 24))
    assert "the file is damaged" in error(source, "c")


@pytest.mark.parametrize("options", [tables.VERBATIM, tables.COMPRESSED])
def test_the_checksums_of_pages_are_verified(tmp_path, pipeline, run, options):
    file = tmp_path / "table"
    source = tables.parquet(file, pa.table({"a": BLOBS}), write_page_checksum=True, **options)
    spoil(file, file.read_bytes().index(BLOBS[20][100:150]), 8)
    assert "checksum" in run(pipeline(source, "a"), check=False).stderr


@pytest.mark.parametrize(
    ("write", "change", "message"),
    [
        (tables.parquet, lambda data: data[:-1], "it has no footer"),
        (tables.parquet, lambda data: data[:-600] + bytes(592) + data[-8:], "the file is damaged"),
        (tables.parquet, lambda data: b"version https://git-lfs", "run git lfs pull"),
        (tables.parquet, lambda data: b"ARROW1" + data, "use the source arrow"),
        (tables.arrow, lambda data: b"PAR1" + data, "use the source parquet"),
        (tables.arrow, lambda data: data[:-1000], "cut short"),
        (tables.arrow, lambda data: data[:-8], "cut short"),
        (tables.arrow, lambda data: data + data, "but the file goes on"),
    ],
)
def test_a_file_that_is_not_whole_is_refused(tmp_path, error, write, change, message):
    file = tmp_path / "table"
    source = write(file, tables.photos())
    file.write_bytes(change(file.read_bytes()))
    assert message in error(source, "image")


def test_a_file_without_rows_is_harmless_but_one_without_bytes_is_not(tmp_path, load, error):
    tables.parquet(tmp_path / "data/a.parquet", tables.photos().slice(0, 0))
    source = tables.parquet(tmp_path / "data/b.parquet", tables.photos())
    source["path"] = tmp_path / "data"
    assert load(source, "image") == PHOTOS
    (tmp_path / "data/c.parquet").touch()
    assert 'add "empty" to source.leave_out' in error(source, "image")
    assert load(source | {"leave_out": ["empty"]}, "image") == PHOTOS


@pytest.mark.unsanitized
def test_a_chunk_that_decodes_to_too_much_is_refused(tmp_path, error):
    repeated = pa.DictionaryArray.from_arrays([0] * 300, [bytes(1 << 20)])
    source = tables.parquet(tmp_path / "table", pa.table({"a": repeated}), row_group_size=300)
    assert "raise limits.inflation" in error(source, "a", status=1)


def test_without_arrow_the_error_has_the_remedy(tmp_path, error):
    source = tables.parquet(tmp_path / "table", tables.photos())
    message = error(source, "image", env={"STOKER_ARROW_MODULE": str(tmp_path / "none.so")})
    assert "need Apache Arrow" in message
    assert "pip install pyarrow" in message


@pytest.mark.unsanitized
def test_no_program_links_arrow(bin_folder):
    files = [*bin_folder.glob("stoker*"), *bin_folder.parent.glob("lib/libstoker*")]
    assert [file for file in files if b"libarrow.so" in file.read_bytes()] == [] != files


def test_jpegs_give_the_batches_of_a_folder(tmp_path, pipeline, run, device):
    for row, photo in enumerate(PHOTOS):
        (tmp_path / "photos/a").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"photos/a/{row:02}.jpg").write_bytes(photo)
    ops = [{"op": "decode_image"}, {"op": "random_resized_crop", "size": 16}]
    flags = ("--device", "cuda", "--decode", "gpu") if device == "cuda" else ()

    def load(source):
        file = pipeline(source, fields={"image": {"ops": ops}}, shuffle=True, batch_size=8)
        return parse_lines(run(file, "--digest", *flags).stdout)

    expected = load({"type": "image_folder", "path": tmp_path / "photos"})
    assert load(tables.parquet(tmp_path / "new", tables.photos(), **tables.VERBATIM)) == expected
    assert load(tables.parquet(tmp_path / "old", tables.photos())) == expected


@pytest.mark.parametrize("form", ["verbatim", "compressed", "stream", "file"])
def test_damaged_files_never_crash_a_worker(tmp_path, pipeline, run, form):
    """STOKER_TABLE_MUTATIONS sets the number of files."""
    file = tmp_path / "table"
    table = tables.common_types().select(["id", "text", "kind", "tokens", "boxes", "objects"])
    if form in ("stream", "file"):
        source = tables.arrow(file, table.slice(0, 20), form)
    else:
        options = tables.VERBATIM if form == "verbatim" else tables.COMPRESSED
        source = tables.parquet(file, table.slice(0, 20), **options)
    whole = file.read_bytes()
    spec = pipeline(source, *tables.leaves(table), batch_size=1, on_error="mask")
    for seed in range(int(os.environ.get("STOKER_TABLE_MUTATIONS", "8"))):
        draw, content = random.Random(seed), bytearray(whole)
        for _ in range(1 + seed % 4):
            content[draw.randrange(len(content))] = draw.choice(
                [0, 1, 127, 255, draw.getrandbits(8)]
            )
        file.write_bytes(content)
        done = run(spec, check=False, errors="replace")
        assert done.returncode in (0, 1, 2), seed
        assert "worker" not in done.stderr.replace("1 worker", ""), (seed, done.stderr)
