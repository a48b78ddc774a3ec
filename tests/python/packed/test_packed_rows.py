"""Packing a source with a length, against a naive reading of the rows."""

import hashlib
import json
import pickle
import re
import shutil

import numpy as np
import pytest

from tests.data.sources.writers import megatron_index
from tests.python.package import st

from tests.python.packed import documents as docs  # isort: skip

METHODS = ["best_fit", "split"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("seed", "row"), [(0, 1), (1, 7), (2, 16), (3, 64), (4, 130)])
def test_every_token_comes_once_on_any_number_of_ranks(tmp_path, method, seed, row):
    lengths = docs.awkward_lengths(seed, 90, row)
    source = docs.write_lines(tmp_path / "a.jsonl", lengths)
    packed = st.Packed(source, row, method=method, seed=seed)
    pipeline = docs.in_model_form(packed).shuffle().batch(2 + seed, ["keep", "pad"][seed % 2])
    world = 1 + seed
    ranks = [docs.load(pipeline, shard=(rank, world)) for rank in range(world)]
    rows = docs.pieces_in([batch for rank in ranks for batch in rank])

    assert docs.tokens_in(rows) == docs.all_tokens(lengths)
    if method == "split":
        assert len(rows) == -(-sum(lengths) // row)
    else:
        pieces = sorted(piece for each in rows for piece in each)
        whole = [docs.tokens_of(number, length) for number, length in enumerate(lengths)]
        assert pieces == [one[at : at + row] for one in whole for at in range(0, len(one), row)]
        assert len(rows) == naive_best_fit(lengths, row)


def naive_best_fit(lengths, row):
    rooms = []
    for size in sorted((length % row for length in lengths if length % row), reverse=True):
        room = min((room for room in rooms if room >= size), default=row)
        if room < row:
            rooms.remove(room)
        rooms.append(room - size)
    return len(rooms) + sum(length // row for length in lengths)


@pytest.mark.parametrize("method", METHODS)
def test_a_resume_at_any_step_on_other_ranks_gives_the_rest(tmp_path, method):
    lengths = docs.awkward_lengths(5, 30, 16)
    source = docs.write_lines(tmp_path / "a.jsonl", lengths)
    pipeline = docs.in_model_form(st.Packed(source, 16, method=method)).shuffle()
    first = [docs.load(pipeline.batch(2), shard=(rank, 2)) for rank in range(2)]
    for step in range(1, len(first[0])):
        world, state = 1 + step % 3, first[0][step - 1]["state"]
        seen = first[0][:step] + first[1][:step]
        for rank in range(world):
            seen += docs.load(pipeline.batch(3), state, shard=(rank, world))
        assert docs.tokens_in(docs.pieces_in(seen)) == docs.all_tokens(lengths)

    other = docs.in_model_form(st.Packed(source, 16, method=method, seed=1)).shuffle()
    with pytest.raises(st.PipelineError, match="state"):
        docs.load(other, first[0][0]["state"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("window", [3, 8, 19])
def test_windows_of_one_length_are_packed_too(tmp_path, method, window):
    np.arange(1, 11 * window + 1, dtype=np.uint16).tofile(tmp_path / "a.bin")
    packed = st.Packed(st.Tokens(tmp_path / "a.bin", "uint16", window), 8, method=method)
    pipeline = st.Pipeline(packed).field("ids", from_="tokens").field("labels", from_="tokens")
    rows = docs.pieces_in(docs.load(pipeline.field("position_ids").field("segment_ids").batch(4)))
    assert docs.tokens_in(rows) == list(range(1, 11 * window + 1))
    fewest = -(-11 * window // 8) if method == "split" else naive_best_fit([window] * 11, 8)
    assert len(rows) == len(packed) == fewest


def test_columns_pack_together_with_their_own_padding(tmp_path):
    source = docs.write_lines(tmp_path / "a.jsonl", [3, 5, 4, 9])
    packed = st.Packed(source, 8, ["ids", "labels"], pad={"ids": 7})
    rows = sorted((packed[row] for row in range(len(packed))), key=lambda row: row["ids"].sum())
    (batch,) = docs.load(st.Pipeline(packed).field("ids").field("labels").batch(3))
    assert sorted(batch["labels"].tolist()) == sorted(row["labels"].tolist() for row in rows)
    for row in rows:
        assert list(row) == ["ids", "labels", "position_ids", "segment_ids"]
        is_padding = row["segment_ids"] == 0
        is_masked = is_padding | (row["position_ids"] == 0) | (row["ids"] % docs.STRIDE <= 2)
        assert row["labels"].tolist() == np.where(is_masked, -100, row["ids"] + 1).tolist()
        assert (row["ids"][is_padding] == 7).all()
    assert pickle.loads(pickle.dumps(packed)) == packed != st.Packed(source, 8)
    assert repr(packed).endswith("length=8, columns=('ids', 'labels'), pad={'ids': 7.0})")


def test_types_shapes_and_ops(tmp_path):
    """Unsigned labels get room for -100, and a field with an op of its own is the workers'."""
    columns = {
        "labels": np.arange(12, dtype=np.uint16).reshape(4, 3) + 60000,
        "codes": np.arange(24, dtype=np.int8).reshape(4, 3, 2) - 9,
        "hashes": np.arange(12).reshape(4, 3) << 40,
        "weights": np.arange(12, dtype=np.float32).reshape(4, 3) / 4,
    }
    for name, array in columns.items():
        np.save(tmp_path / name, array)
    packed = st.Packed(st.Npy({name: tmp_path / f"{name}.npy" for name in columns}), 7)
    pipeline = st.Pipeline(packed).field("labels").field("codes", st.Cast("int32")).field("hashes")
    pipeline = pipeline.field("weights").field("flat", st.Concat(), from_="hashes")
    (batch,) = docs.load(pipeline.field("position_ids", st.Cast("int32")).batch(3, "pad"))

    dtypes = {"labels": "int64", "codes": "int32", "hashes": "int64", "weights": "float32"}
    for name, dtype in (dtypes | {"position_ids": "int32"}).items():
        assert batch[name].dtype == dtype
        assert batch[name][:2].tolist() == [packed[row][name].tolist() for row in range(2)]
        assert (batch[name][2] == (-100 if name == "labels" else 0)).all()
    assert sorted(batch["labels"][batch["labels"] > 0] - 60000) == [1, 2, 4, 5, 7, 8, 10, 11]
    assert batch["flat"].tolist() == batch["hashes"][:2].ravel().tolist()
    assert batch["cu_seq_lens_q"].tolist() == [0, 3, 6, 7, 10, 13, 14, 21]


@pytest.mark.parametrize(("largest", "width"), [(255, 1), (65535, 2), (2**31 - 1, 4), (2**31, 8)])
def test_tokens_are_copied_once_and_narrow(tmp_path, largest, width):
    np.save(tmp_path / "a.npy", np.full((8, 100), largest))
    pipeline = docs.in_model_form(st.Packed(st.Npy({"ids": tmp_path / "a.npy"}), 400)).batch(2)
    with st.Loader(pipeline, device="cpu", workers=1, on_request=True) as loader:
        batches = loader.epoch(0)
        loader.request([0, 1], 0)
        assert (next(batches).to_host("ids") == largest).all()
        assert loader.stats().copied_bytes == 800 * width


def test_a_bad_document_is_reported_and_an_empty_one_is_not(tmp_path):
    lines = ['{"ids": [1, 2]}', '{"ids": []}', '{"ids": [3, 4, 5]}', '{"other": 1}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    for method in METHODS:
        rows = st.Packed(st.Manifest(tmp_path / "a.jsonl"), 3, method=method)
        pipeline = st.Pipeline(rows).field("ids").batch(2)
        with pytest.raises(st.SampleError, match=r"^packed row \d: its document /.*l, line 4"):
            docs.load(pipeline)
        with pytest.raises(st.SampleError, match="line 4"):
            list(rows)
        for policy, valid in {"mask": 2, "replace": 2, "defer": 1}.items():
            with st.Loader(pipeline.on_error(policy), device="cpu", workers=0) as loader:
                (batch,) = loader.epoch(0)
                assert (batch.valid, len(batch.errors)) == (valid, 1)


class Damaged:
    """Its bad documents show only when they are loaded. The last takes rows of its own."""

    lengths = (3, 2, 4, 1, 2, 3, 1, 2, 5, 16)
    bad = (1, 3, 4, 9)

    def __len__(self):
        return len(self.lengths)

    def __getitem__(self, document):
        if document in self.bad:
            raise st.BadData(f"<{document}>")
        return {"ids": docs.tokens_of(document, self.lengths[document])}


@pytest.mark.parametrize("method", METHODS)
def test_a_bad_document_costs_no_other(method):
    rows = st.Packed(st.Dataset(Damaged(), lengths={"ids": Damaged.lengths}), 8, method=method)
    pipeline = docs.in_model_form(st.Mixture([("part", rows)])).batch(5).on_error("mask")
    with st.Loader(pipeline, device="cpu", workers=0) as loader:
        (batch,) = loader.epoch(0)
        found = docs.tokens_in(docs.pieces_in([docs.arrays_of(batch)]))
        every = docs.all_tokens(Damaged.lengths)
        assert found == [token for token in every if token // docs.STRIDE not in Damaged.bad]
        assert (loader.stats().tokens, loader.stats().bad_samples) == (18, len(batch.errors))
        assert 0 < batch.valid < 5
    for reports in (batch.errors, st.check(pipeline, workers=0)):
        named = re.findall(r"<(\d)>", " ".join(each.message for each in reports))
        assert set(map(int, named)) == set(Damaged.bad)


def test_mixed_parts_may_have_their_tokens_under_other_names_and_types(tmp_path):
    """One part has `tokens` of uint16. The other has `ids`, and labels of its own."""
    np.array([11, 12, 9, 21, 22, 23, 9], np.uint16).tofile(tmp_path / "a.bin")
    corpus = st.Tokens(tmp_path / "a.bin", "uint16", separator=9)
    (tmp_path / "b.jsonl").write_text('{"ids": [70001, 2, 3], "labels": [-100, -100, 3]}')
    parts = {"corpus": corpus, "chats": st.Manifest(tmp_path / "b.jsonl")}
    mixture = st.Mixture([(name, st.Packed(source, 4)) for name, source in parts.items()])
    pipeline = st.Pipeline(mixture).field("ids", from_="ids;tokens")
    (batch,) = docs.load(pipeline.field("labels", from_="labels;tokens").batch(3))
    assert sorted(zip(batch["ids"].tolist(), batch["labels"].tolist(), strict=True)) == [
        ([11, 12, 9, 0], [-100, 12, 9, -100]),
        ([21, 22, 23, 9], [-100, 22, 23, 9]),
        ([70001, 2, 3, 0], [-100, -100, 3, -100]),
    ]


def test_labels_that_nothing_would_mask_are_refused(tmp_path):
    np.arange(1, 9, dtype=np.uint16).tofile(tmp_path / "b.bin")
    rows = st.Packed(st.Tokens(tmp_path / "b.bin", "uint16", separator=3), 4, "tokens")
    windows = st.Tokens(tmp_path / "b.bin", "uint16", 4)
    for source in (st.Mixture([("rows", rows), ("windows", windows)]), st.Map(rows, dict)):
        with pytest.raises(st.PipelineError, match='labels made from "tokens" would reach across'):
            docs.load(st.Pipeline(source).field("labels", from_="tokens"))
    (batch,) = docs.load(st.Pipeline(windows).field("labels", from_="tokens").batch(2))
    assert batch["labels"].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(("field", "buffers"), [("ids", 7), ("__key__", 5)])
def test_tokens_get_two_buffers_for_each_worker_and_raw_bytes_do_not(tmp_path, field, buffers):
    rows = st.Packed(docs.write_lines(tmp_path / "a.jsonl", [4] * 600), 4, "ids")
    with (
        st.Loader(st.Pipeline(rows).field(field).batch(64), device="cpu", workers=3) as loader,
        pytest.raises(st.Error, match=f"all {buffers} batches"),
    ):
        list(loader.epoch(0))


def test_positions_without_the_entries_that_keep_documents_apart_are_refused(tmp_path):
    rows = st.Packed(docs.write_lines(tmp_path / "a.jsonl", [4]), 4, "ids")
    pipeline = st.Pipeline(st.Map(rows, dict)).field("ids")
    with pytest.raises(st.PipelineError, match="would attend across documents"):
        docs.load(pipeline.field("position_ids"))
    (batch,) = docs.load(pipeline.field("positions", from_="position_ids"))
    assert batch["positions"].tolist() == [[0, 1, 2, 3]]


def test_mistakes_are_refused(tmp_path):
    source = docs.write_lines(tmp_path / "a.jsonl", [3, 5])
    (tmp_path / "b.jsonl").write_text(
        '{"a": [1], "b": [1], "n": 1}\n{"a": [1, 2], "b": [1], "n": 2}'
    )
    uneven = st.Manifest(tmp_path / "b.jsonl")

    def ids(*arguments, **keywords):
        return st.Pipeline(st.Packed(source, *arguments, **keywords)).field("ids")

    for pipeline, message in [
        (ids(0), "source.length: expected a number from 1"),
        (ids(8, ["idz"]), 'source.columns: .* no column "idz"; did you mean "ids"'),
        (ids(8, ["ids", "ids"]), "twice"),
        (ids(8, pad={"ids": 0.5}), "source.pad.ids: .* cannot hold"),
        (ids(8, pad={"mask": 0}), 'source.pad: .* no column "mask"'),
        (ids(8).field("labels", st.Pad(), from_="ids"), "none reaches across documents"),
        (ids(8).field("position_ids").field("attention_mask", from_="ids"), "attend across"),
        (ids(8).field("position_ids").field("use_cache", from_="ids"), "rename the field"),
        (
            st.Pipeline(st.Packed(uneven, 8)).field("a").field("b"),
            "in 1 of 2 .* line 2, with 2 and 1",
        ),
        (st.Pipeline(st.Packed(uneven, 8)).field("a").field("n"), '"n" holds .* only sequences'),
    ]:
        with pytest.raises(st.PipelineError, match=message):
            docs.load(pipeline)
    with pytest.raises(TypeError, match="Packed: expected a source"):
        st.Packed(5, 8)


def megatron_of(prefix, lengths, tokens=None):
    """Each document is one sequence. Without `tokens`, the .bin is sparse."""
    prefix.with_suffix(".idx").write_bytes(megatron_index(lengths, np.arange(len(lengths) + 1)))
    with prefix.with_suffix(".bin").open("wb") as data:
        if tokens is not None:
            np.asarray(tokens, "<u2").tofile(data)
        data.truncate(2 * int(lengths.sum()))
    return st.Megatron(prefix, accept=["zeros"] if tokens is None else [])


def log_normal_lengths(count):
    lengths = np.random.default_rng(0).lognormal(np.log(650) - 0.5, 1, count)
    return np.maximum(1, lengths.round()).astype(np.int64)


@pytest.mark.parametrize(("count", "is_sorted"), [(40_000, False), (500_000, True)])
def test_best_fit_leaves_under_a_thousandth_of_padding(tmp_path, count, is_sorted):
    lengths = log_normal_lengths(count)
    source = megatron_of(tmp_path / "a", np.sort(lengths) if is_sorted else lengths)
    assert 0 <= 1 - lengths.sum() / (4096 * len(st.Packed(source, 4096))) < 0.001


@pytest.mark.parametrize(
    ("method", "digest"), [("best_fit", "ebd3f726b542"), ("split", "55d7a91479a9")]
)
def test_a_plan_is_cached_repaired_and_never_changes(tmp_path, cache, stoker, method, digest):
    """Saved states count rows, so the digests must stay. There are two windows of documents."""
    lengths = np.arange(270_000) ** 2 % 7
    source = megatron_of(tmp_path / "a", lengths, np.arange(lengths.sum()) % 50_000 + 1)
    pipeline = st.Pipeline(st.Packed(source, 5, method=method)).field("tokens").shuffle().batch(64)

    def first_tokens(loader):
        return next(loader.epoch(0)).to_host("tokens")

    def entries():
        return {file: file.stat().st_ino for file in cache.rglob("index-*/whole.*")}

    with st.Loader(pipeline, device="cpu", workers=1) as loader:
        expected = first_tokens(loader)
    assert hashlib.sha256(expected.tobytes()).hexdigest()[:12] == digest
    kept = entries()
    plan = max(kept, key=lambda file: file.stat().st_size)  # The other has only the lengths.
    with st.Loader(pipeline, device="cpu", workers=1) as loader:
        assert (first_tokens(loader) == expected).all()
    assert entries() == kept

    damaged = kept[plan]
    with plan.open("r+b") as file:
        file.seek(100_000)
        file.write(bytes(500_000))
    with st.Loader(pipeline, device="cpu", workers=1) as loader:
        assert (first_tokens(loader) == expected).all()
    assert entries()[plan] != damaged

    shutil.rmtree(cache)
    (tmp_path / "a.json").write_text(pipeline.to_json())
    stoker(
        "run", tmp_path / "a.json", "--device", "cpu", "--batches", 1, "--dump", tmp_path / "out"
    )
    assert (np.load(tmp_path / "out/000000.tokens.npy") == expected).all()


def test_text_is_tokenised_by_a_map_and_a_dataset_needs_no_lengths(tmp_path):
    lengths = docs.awkward_lengths(6, 40, 16)
    lines = [json.dumps({"text": f"{number} {length}"}) for number, length in enumerate(lengths)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    dataset = [{"ids": docs.tokens_of(number, length)} for number, length in enumerate(lengths)]
    mapped = st.Packed(st.Map(st.Manifest(tmp_path / "a.jsonl"), docs.from_text), 16)
    expected = docs.pieces_in(docs.load(docs.in_model_form(mapped).batch(4)))
    assert docs.tokens_in(expected) == docs.all_tokens(lengths)
    for source in (st.Dataset(dataset), st.Dataset(dataset, lengths={"ids": lengths})):
        pipeline = docs.in_model_form(st.Packed(source, 16)).batch(4)
        assert docs.pieces_in(docs.load(pipeline)) == expected

    full = st.Filter(st.Packed(mapped.source, 16, "ids"), lambda row: row["segment_ids"].all())
    rows = docs.pieces_in(docs.load(docs.in_model_form(full).batch(4)))
    assert rows == [row for row in expected if sum(map(len, row)) == 16]
    counted = st.Map(full.source, lambda row: {"count": row["segment_ids"].max()})
    (batch,) = docs.load(st.Pipeline(counted).field("count").batch(99))
    assert batch["count"].tolist() == [len(row) for row in expected]
    with pytest.raises(st.PipelineError, match="name the columns to pack"):
        docs.load(st.Pipeline(st.Map(mapped, dict)).field("ids"))
    with pytest.raises(TypeError, match="only a loader"):
        len(mapped)


def test_what_is_meant_for_pictures_is_right_or_refused(tmp_path):
    pipeline = docs.in_model_form(st.Packed(docs.write_lines(tmp_path / "a.jsonl", [5, 6]), 8))
    with pytest.raises(st.PipelineError, match="packed rows all have one shape"):
        pipeline.batch_shapes()
    with st.Loader(pipeline.batch(3, "pad"), workers=0, device="cpu") as loader:
        batch = next(loader.epoch(0))
        for field in ("ids", "labels", "position_ids", "segment_ids"):
            assert batch.row_shapes(field).tolist() == [[8], [8], [0]]
        with pytest.raises(st.Error, match="has no rows"):
            batch.row_shapes("cu_seq_lens_q")
