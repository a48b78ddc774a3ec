"""Packing streams: in lanes, and on the thread that draws an iterable."""

import dataclasses
import itertools

import pytest

from tests.python.package import st

from tests.python.packed import documents as docs  # isort: skip

LENGTHS = docs.awkward_lengths(0, 900, 16)


def same_batches(some, others):
    return docs.pieces_in(some) == docs.pieces_in(others)


@pytest.mark.parametrize(
    ("method", "function"), [("best_fit", docs.saved_lane), ("split", docs.replayed_lane)]
)
def test_lanes_give_every_token_once_and_resume_on_other_ranks(method, function):
    rows = st.Packed(st.Generated(function, lanes=2), 16, method=method)
    pipeline = docs.in_model_form(rows).batch(24)
    batches = docs.load(pipeline)
    expected = [docs.all_tokens(docs.lane_lengths(lane), 1000 * lane) for lane in range(2)]
    assert docs.tokens_in(docs.pieces_in(batches)) == expected[0] + expected[1]
    if method == "split":
        assert len(docs.pieces_in(batches)) == sum(-(-len(lane) // 16) for lane in expected)

    for step in range(1, len(batches), 2):
        assert same_batches(docs.load(pipeline, batches[step - 1]["state"]), batches[step:])
    state = batches[6]["state"]
    assert bool(state.snapshots) == (function is docs.saved_lane)
    halves = pipeline.batch(12, "pad").steps(16)
    rest = [batch for rank in range(2) for batch in docs.load(halves, state, shard=(rank, 2))]
    assert docs.tokens_in(docs.pieces_in(batches[:7] + rest)) == expected[0] + expected[1]

    other = st.Packed(rows.source, 16, method=method, seed=1)
    with pytest.raises(st.PipelineError, match="state"):
        docs.load(docs.in_model_form(other).batch(24), state)


@pytest.mark.parametrize("method", ["best_fit", "split"])
@pytest.mark.parametrize("kind", [docs.Documents, docs.SavedDocuments])
def test_an_iterable_gives_every_token_once_and_resumes(method, kind):
    def pipeline(documents):
        return docs.in_model_form(st.Packed(st.Drawn(documents), 16, method=method)).batch(100)

    batches = docs.load(pipeline(kind(LENGTHS)), workers=1)
    rows = docs.pieces_in(batches)
    assert docs.tokens_in(rows) == docs.all_tokens(LENGTHS)
    assert len(rows) <= -(-sum(LENGTHS) // 16) * (1 if method == "split" else 1.02)

    for step in range(1, len(batches), 2):
        documents = kind(LENGTHS)
        rest = docs.load(pipeline(documents), batches[step - 1]["state"], workers=1)
        assert same_batches(rest, batches[step:])
    if kind is docs.SavedDocuments:
        assert documents.drawn < len(LENGTHS)
        state = batches[4]["state"]
        middle = len(state.snapshots) // 2
        swapped = "1" if state.snapshots[middle] == "0" else "0"
        damaged = state.snapshots[:middle] + swapped + state.snapshots[middle + 1 :]
        with pytest.raises(st.Error, match="damaged"):
            docs.load(pipeline(kind(LENGTHS)), dataclasses.replace(state, snapshots=damaged))


def test_a_generator_loses_nothing_between_epochs_or_to_an_unused_loader():
    generator = iter(docs.Documents(LENGTHS))
    pipeline = docs.in_model_form(st.Packed(generator, 16)).batch(50).steps(4)
    st.Loader(pipeline, device="cpu", workers=1).close()
    batches = []
    with st.Loader(pipeline, device="cpu", workers=1) as loader:
        for epoch in itertools.count():
            batches += (some := [docs.arrays_of(batch) for batch in loader.epoch(epoch)])
            if len(some) < 4:
                break
    assert docs.tokens_in(docs.pieces_in(batches)) == docs.all_tokens(LENGTHS)


@pytest.mark.parametrize("in_lanes", [False, True])
def test_a_bad_document_costs_only_itself(in_lanes):
    lengths = [5, 9, -1, 20, 0, 7, 4, 3]

    def texts(lane=0, epoch=0):
        return ({"text": f"{number} {length}"} for number, length in enumerate(lengths))

    def pipeline():
        mapped = st.Map(st.Generated(texts) if in_lanes else st.Drawn(texts()), docs.from_text)
        kept = st.Filter(mapped, lambda document: len(document["ids"]) != 7)
        return docs.in_model_form(st.Packed(kept, 16)).batch(8)

    with pytest.raises(st.SampleError, match="it is not text"):
        docs.load(pipeline())
    rows = docs.pieces_in(docs.load(pipeline().on_error("mask")))
    assert docs.tokens_in(rows) == docs.all_tokens([5, 9, 0, 20, 0, 0, 4, 3])


@pytest.mark.parametrize("in_lanes", [False, True])
def test_a_map_may_follow(in_lanes):
    lengths = docs.lane_lengths(0)
    source = st.Generated(docs.replayed_lane) if in_lanes else st.Drawn(docs.Documents(lengths))
    summed = st.Map(st.Packed(source, 16, "ids"), lambda row: {"sum": row["ids"].sum()})
    (batch,) = docs.load(st.Pipeline(summed).field("sum").batch(999))
    assert batch["sum"].sum() == sum(docs.all_tokens(lengths))


def test_an_endless_stream_of_empty_documents_is_an_error():
    documents = itertools.chain([{"ids": [1, 2]}], itertools.repeat({"ids": []}))
    pipeline = docs.in_model_form(st.Packed(st.Drawn(documents), 16)).batch(1).steps(1)
    with pytest.raises(st.Error, match='100000 documents in a row have an empty "ids"'):
        docs.load(pipeline, workers=1)
