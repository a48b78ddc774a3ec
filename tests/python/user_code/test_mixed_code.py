"""Datasets, maps and filters inside a mixture and around it."""

from collections import Counter

import numpy as np
import pytest

from tests.python.package import st
from tests.python.user_code.support import Made


def rows_of(pipeline, state=None, workers=0):
    with st.Loader(pipeline, device="cpu", workers=workers) as loader:
        if state:
            loader.load_state(state)
        batch = next(loader.epoch(0))
        columns = [batch.to_host(name).tolist() for name in batch.fields]
        return list(zip(*columns, strict=True)), batch.state


@pytest.fixture
def stored(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(12, dtype="uint8"))
    return st.Npy({"x": tmp_path / "x.npy"})


def test_each_part_runs_its_own_code(stored):
    parts = {
        "dataset": Made(3, lambda i: {"x": 100 + i}),
        "another": Made(2, lambda i: 200 + i),
        "mapped": st.Map(Made(2, lambda i: i), lambda i: {"x": 300 + i}),
        "filtered": st.Filter(Made(6, lambda i: {"x": 400 + i}), lambda row: row["x"] % 3 == 0),
        "stored": st.Map(
            st.Filter(stored, lambda row: row["x"] > 9), lambda row: {"x": -int(row["x"])}
        ),
    }
    pipeline = st.Pipeline(st.Mixture(parts.items())).field("x", lambda x: 2 * x).field("part")
    expected = [[100, 101, 102], [200, 201], [300, 301], [402, 405], [-11, -10]]
    rows, _ = rows_of(pipeline.batch(11), workers=2)
    assert sorted(rows, key=lambda row: row[::-1]) == [
        (2 * x, part) for part, own in enumerate(expected) for x in own
    ]


def test_text_is_tokenised_packed_and_mixed():
    def packed(text):
        texts = st.Map(Made(4, lambda i: text * (i + 1)), lambda line: {"ids": [*line.encode()]})
        return st.Packed(texts, 5)

    mixture = st.Mixture([("a", packed("a"), 2), ("b", packed("b"), 1)], samples=6)
    rows, state = rows_of(st.Pipeline(mixture).field("ids").field("part").batch(6))
    assert Counter(token for ids, _ in rows for token in ids) == {ord("a"): 20, ord("b"): 10}
    assert [(part.taken, part.samples) for part in state.parts] == [(4, 2), (2, 2)]


def test_a_filter_and_a_map_around_a_mixture_keep_its_weights(stored):
    mixture = st.Mixture([("a", stored, 1), ("b", Made(40, lambda i: {"x": i}), 1)], samples=99)

    def pipeline(step, columns=("x", "part")):
        kept = st.Filter(mixture, lambda row: row["x"] % step == 0, columns)
        mapped = st.Map(kept, lambda row: {"y": 100 * int(row["part"]) + int(row["x"])}, columns)
        return st.Pipeline(mapped).field("y").shuffle().batch(20)

    rows, state = rows_of(pipeline(4))
    assert sorted({y for (y,) in rows}) == [0, 4, 8, *range(100, 140, 4)]
    assert [(part.taken, part.samples) for part in state.parts] == [(10, 3), (10, 10)]
    with pytest.raises(st.PipelineError, match='the part "a" has 3 samples in the state and 6'):
        rows_of(pipeline(2), state)
    with pytest.raises(st.PipelineError, match="name the columns"):
        rows_of(pipeline(2, columns=None))


def test_the_classes_of_datasets_are_compared():
    def part(*classes):
        return classes[0], st.Dataset(Made(2, lambda i: (0.5, i)), classes=classes)

    def labels(**keys):
        mixture = st.Mixture([part("cat", "dog"), part("dog", "fox")], **keys)
        rows, _ = rows_of(st.Pipeline(mixture).field("x").field("y").batch(4))
        return sorted(y for _, y in rows)

    with pytest.raises(st.PipelineError, match="would mean several things"):
        labels()
    assert labels(classes=["cat", "dog", "fox"]) == [0, 1, 1, 2]
