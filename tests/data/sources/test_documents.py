"""Megatron's files, and flat files of tokens with a separator."""

import gzip
import itertools
import json
import os
import struct

import numpy as np
import pytest

from tests.cli.outputs import error_line, indices, parse_lines
from tests.data.sources.writers import MEGATRON_TYPES, write_megatron

SEEDS = range(int(os.environ.get("STOKER_DOCUMENT_TRIALS", "4")))
PLAIN = [[[5, 6, 7]], [[8], [9, 10]], [], [[11, 12]]]


@pytest.fixture
def file_of(tmp_path):
    files = (tmp_path / f"documents{number}.json" for number in itertools.count())

    def write(source, columns=("tokens",), *, by_length=False):
        fields = {column: {"ops": [{"op": "concat"}]} for column in columns}
        order = {"batch_tokens": {"max": 1 << 24, "fields": ["tokens"]}}
        spec = {"source": source, "fields": fields} | (order if by_length else {"batch_size": 4096})
        file = next(files)
        file.write_text(json.dumps(spec, default=str))
        return file

    return write


@pytest.fixture
def read(file_of, run):
    """Each sample of a column, as an array. `by_length` makes the source list every length."""

    def call(source, column="tokens", *, by_length=False):
        file = file_of(source, {"tokens", column}, by_length=by_length)
        folder = file.with_suffix("")
        found = {}
        for step, batch in enumerate(parse_lines(run(file, "--dump", folder, "--digest").stdout)):
            stem = folder / f"{step:06}.{column}"
            rows = np.split(np.load(f"{stem}.npy"), np.load(f"{stem}_offsets.npy")[1:-1])
            found |= zip(batch["index"], rows, strict=True)
        return [found[index] for index in range(len(found))]

    return call


@pytest.fixture
def refusal(file_of, run):
    return lambda source, status=2, **keys: error_line(
        run(file_of(source, **keys), check=False), status
    )


def megatron(path, **keys):
    return {"type": "megatron", "path": path, **keys}


def separated(path, separator=1, dtype="uint16", **keys):
    return {"type": "tokens", "path": path, "dtype": dtype, "separator": separator, **keys}


def lists(arrays):
    return [array.tolist() for array in arrays]


def joined(documents):
    return [[token for sequence in document for token in sequence] for document in documents]


def random_documents(random, count):
    """Some have no sequence, some sequences have no token, and the last document has one."""
    sizes = [random.integers(0, 9, random.integers(0, 4)) for _ in range(count)]
    return [[random.integers(1, 120, size).tolist() for size in each] for each in [*sizes, [3]]]


def patch(path, offset, data):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), data, offset)


@pytest.mark.parametrize("dtype", MEGATRON_TYPES)
def test_every_dtype(tmp_path, read, dtype):
    write_megatron(tmp_path / "a", PLAIN, dtype)
    found = read(megatron("a"))
    assert (lists(found), found[0].dtype) == (joined(PLAIN), dtype)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_files_with_and_without_listed_lengths(tmp_path, read, seed):
    random = np.random.default_rng(seed)
    documents, modes = [], []
    for part in range(3):
        own = random_documents(random, random.integers(1, 60))
        modes += [random.integers(-3, 3, len(document)).tolist() for document in own]
        dtype = random.choice(["uint8", "int16", "uint16", "int32"])
        write_megatron(tmp_path / f"d/{part}", own, dtype, joined([modes[len(documents) :]])[0])
        documents += own
    for by_length in (False, True):
        assert lists(read(megatron("d"), by_length=by_length)) == joined(documents)
    assert lists(read(megatron("d"), "sequence_modes", by_length=seed % 2)) == modes
    lengths = [list(map(len, document)) for document in documents]
    assert lists(read(megatron("d"), "sequence_lengths")) == lengths


@pytest.mark.parametrize("multimodal", [False, True])
def test_files_that_megatron_writes_read_as_it_reads_them(tmp_path, read, multimodal):
    theirs = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    for dtype in MEGATRON_TYPES:
        prefix, part = str(tmp_path / dtype), str(tmp_path / "part")
        first, merged = (
            theirs.IndexedDatasetBuilder(f"{each}.bin", getattr(np, dtype), multimodal)
            for each in (part, prefix)
        )
        for document in random_documents(random, 30):
            first.add_document(joined([document])[0], list(map(len, document)))
            for number, sequence in enumerate(document):
                merged.add_item(torch.tensor(sequence), number)
            merged.end_document()
        first.finalize(f"{part}.idx")
        if not multimodal:
            merged.add_index(part)
        merged.finalize(f"{prefix}.idx")

        dataset = theirs.IndexedDataset(prefix, multimodal)
        bounds = itertools.pairwise(dataset.document_indices.tolist())
        items = [[dataset[at] for at in range(*each)] for each in bounds]
        if multimodal:
            modes = [[mode for _, mode in each] for each in items]
            assert lists(read(megatron(prefix), "sequence_modes")) == modes
            items = [[tokens for tokens, _ in each] for each in items]
        for by_length in (False, True):
            assert lists(read(megatron(prefix), by_length=by_length)) == joined(items)


@pytest.mark.parametrize(
    "path",
    ["d", "d/", "d/*", "d/*.bin", "d/t.?.idx", "d/t.{0..1}", "**/t*", ["d/t.0.bin", "d/t.1"]],
    ids=str,
)
def test_ways_to_name_the_files(tmp_path, read, path):
    write_megatron(tmp_path / "d/t.0", PLAIN)
    write_megatron(tmp_path / "d/t.1", [[[70_000]]], "int32")
    found = read(megatron(path))
    assert (lists(found), found[0].dtype) == ([*joined(PLAIN), [70_000]], "int32")


@pytest.mark.parametrize(
    ("spoil", "message", "word"),
    [
        (lambda b: b.with_suffix(".bin").unlink(), "b.bin is missing", "missing"),
        (lambda b: b.with_suffix(".idx").unlink(), "b.idx is missing", "missing"),
        (lambda b: write_megatron(b, []), "b.idx has no documents", "empty"),
        (lambda b: os.truncate(b.with_suffix(".idx"), 0), "b.idx has no documents", "empty"),
    ],
)
def test_a_pair_that_would_be_left_out(tmp_path, read, refusal, spoil, message, word):
    for name in "ab":
        write_megatron(tmp_path / "d" / name, PLAIN)
    spoil(tmp_path / "d/b")
    assert message in refusal(megatron("d"))
    assert lists(read(megatron("d", leave_out=[word]))) == joined(PLAIN)


def test_files_that_are_not_whole_or_not_a_pair(tmp_path, refusal):
    data, index = tmp_path / "a.bin", tmp_path / "a.idx"
    for spoil, message in [
        (lambda: os.truncate(data, 14), "a.bin: it has 14 bytes, and its .idx gives it 8 tokens"),
        (lambda: os.truncate(data, 18), "a.bin has 2 more bytes"),
        (lambda: os.truncate(index, 100), "a.idx: its 100 bytes are not what 4 sequences in 4 doc"),
        (lambda: patch(index, 114, bytes(8)), "its documents hold 0 of its 4 sequences"),
        (lambda: patch(index, 17, b"\x09"), "the type code 9"),
        (lambda: patch(index, 9, b"\x02"), "version 2"),
        (lambda: patch(index, 0, b"TNTIDX\0\0"), "--dataset-impl mmap"),
        (lambda: index.write_text("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (lambda: write_megatron(tmp_path / "a", [[[0] * 9000]]), "has only zeros"),
        (index.unlink, "a.idx: cannot open the file"),
    ]:
        write_megatron(tmp_path / "a", PLAIN)
        spoil()
        assert message in refusal(megatron("a"))
    write_megatron(tmp_path / "a", PLAIN)
    write_megatron(tmp_path / "b", PLAIN, "float32")
    assert "b.bin holds float32" in refusal(megatron(["a", "b"]))


@pytest.mark.parametrize(
    "array", [34, 34 + 4 * 40, 34 + 12 * 40], ids=["length", "offset", "bound"]
)
def test_zeros_inside_an_idx_never_pass_for_empty_documents(tmp_path, refusal, array):
    write_megatron(tmp_path / "a", [[[7] * 3]] * 40)
    patch(tmp_path / "a.idx", array + 48, bytes(48))
    assert "the .idx is damaged" in refusal(megatron("a"), status=1)
    assert "a.idx: the .idx is damaged" in refusal(megatron("a"), by_length=True)


def test_a_start_reads_nothing_for_each_document(tmp_path, file_of, stoker):
    """A billion documents, in sparse files of which only the ends are written."""
    count = 10**9
    index = tmp_path / "a.idx"
    index.write_bytes(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, count, count + 1))
    for offset, numbers in [
        (34, np.full(2, 500, "<i4")),
        (34 + 4 * (count - 1), np.array([500], "<i4")),
        (34 + 4 * count, np.array([0, 1000, 2000])),
        (34 + 12 * count - 8, np.array([1000 * (count - 1), 0, 1, 2])),
        (34 + 20 * count, np.array([count])),
    ]:
        patch(index, offset, numbers.tobytes())
    (tmp_path / "a.bin").touch()
    os.truncate(tmp_path / "a.bin", 1000 * count)
    file = file_of(megatron("a", accept=["zeros"]))
    file.write_text(file.read_text().replace("4096", "2"))
    done = stoker("run", file, "--device", "cpu", "--batches", 1, "--digest", timeout=20)
    assert json.loads(done.stdout)["index"] == [0, 1]


@pytest.mark.parametrize("kind", ["megatron", "tokens"])
def test_many_lengths_are_mapped_from_the_cache(tmp_path, file_of, run, stoker, cache, kind):
    count = 270_000
    lengths = np.random.default_rng(0).integers(1, 4, count).astype("<i4")
    ends = np.cumsum(lengths)
    tokens = np.repeat(np.arange(count) % 60_000 + 2, lengths).astype("<u2")
    tokens[ends - 1] = 1
    tokens.tofile(tmp_path / "a.bin")
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, count, count + 1)
    arrays = [lengths, 2 * (ends - lengths), np.arange(count + 1)]
    (tmp_path / "a.idx").write_bytes(header + b"".join(map(bytes, arrays)))
    file = file_of(megatron("a") if kind == "megatron" else separated("a.bin"), by_length=True)
    chosen = [0, 15, 16, 17, 65_535, 65_536, 200_001, count - 1]
    file.write_text(json.dumps(json.loads(file.read_text()) | {"subset": {"indices": chosen}}))

    def check():
        order = indices(parse_lines(run(file, "--dump", tmp_path / "dump", "--digest").stdout))
        expected = [tokens[ends[at] - lengths[at] : ends[at]] for at in order]
        assert sorted(order) == chosen
        assert np.array_equal(
            np.load(*tmp_path.glob("dump/*.tokens.npy")), np.concatenate(expected)
        )

    check()
    (entry,) = cache.glob("index-*/whole.*")
    made = entry.stat().st_ino
    check()
    assert entry.stat().st_ino == made
    patch(entry, entry.stat().st_size // 2, bytes(100_000))
    check()
    stoker("index", file)
    stoker("cache", "--clear")
    check()


@pytest.mark.parametrize("seed", SEEDS)
def test_documents_end_with_their_separator(tmp_path, read, seed):
    random = np.random.default_rng(seed)
    dtype = np.dtype(["uint16", "int32", "uint8", "int64"][seed % 4])
    writers = {
        "0.bin": lambda path, tokens: tokens.tofile(path),
        "1.npy": lambda path, tokens: np.save(path, tokens.astype(dtype.newbyteorder(">"))),
        "2.gz": lambda path, tokens: path.write_bytes(gzip.compress(tokens.tobytes())),
    }
    expected = []
    for name, write in writers.items():
        tokens = random.integers(100, 100 + random.choice([3, 90]), random.integers(1, 900), dtype)
        write(tmp_path / name, tokens)
        pieces = np.split(tokens, np.flatnonzero(tokens == 101) + 1)
        expected += [piece.tolist() for piece in pieces if len(piece)]
    source = separated(list(writers), 101, dtype.name)
    for by_length in (False, True):
        assert lists(read(source, by_length=by_length)) == expected


def test_a_large_file_is_scanned_once_and_in_stretches(tmp_path, read, cache):
    stretch = 1 << 21
    tokens = np.full(2 * stretch + 5, 7, np.int64)
    tokens[[9, stretch - 1, stretch, 2 * stretch + 1]] = -1
    tokens.tofile(tmp_path / "a.bin")
    source = separated("a.bin", -1, "int64")
    assert list(map(len, read(source))) == [10, stretch - 10, 1, stretch + 1, 3]
    assert len(list(cache.glob("a.bin-*/documents1-int64--1.*"))) == 1
    patch(tmp_path / "a.bin", 8 * 9, np.int64(7).tobytes())
    assert list(map(len, read(source))) == [stretch, 1, stretch + 1, 3]


def test_mistakes_with_a_separator(tmp_path, read, refusal):
    np.arange(2, 9, dtype="uint16").tofile(tmp_path / "a.bin")
    assert "none of the 7 tokens is source.separator (1)" in refusal(separated("a.bin"))
    assert lists(read(separated("a.bin", accept=["format"]))) == [list(range(2, 9))]
    assert "source.separator" in refusal(separated("a.bin", 128_001))
    assert "dtype of integers" in refusal(separated("a.bin", dtype="float16"))
    assert '"packed"' in refusal(separated("a.bin", 4, length=2))
    assert "source.separator" in refusal({"type": "tokens", "path": "a.bin", "dtype": "uint16"})
