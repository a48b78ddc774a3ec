"""Documents whose every token is different, and what a naive reading of packed rows gives.

Workers import this, so it must stay free of pytest and torch.
"""

import json

import numpy as np

import stoker as st

# Token n of document d is d * STRIDE + n + 1.
STRIDE = 1000


def tokens_of(document, length):
    return list(range(document * STRIDE + 1, document * STRIDE + length + 1))


def all_tokens(lengths, first=0):
    return [token for at, length in enumerate(lengths, first) for token in tokens_of(at, length)]


def awkward_lengths(seed, count, row):
    """Mostly short, with some that are empty, fill rows exactly, or take several."""
    random = np.random.default_rng(seed)
    special = random.choice([0, 1, row - 1, row, row + 1, 2 * row, 3 * row + 2], count)
    lengths = np.where(random.random(count) < 0.3, special, random.integers(1, row + 1, count))
    return [row // 2 + 1, *lengths.tolist()[1:]]


def write_lines(file, lengths):
    """`labels` are the tokens plus 1, after a prompt of two."""
    rows = []
    for document, length in enumerate(lengths):
        ids = tokens_of(document, length)
        rows.append({"ids": ids, "labels": [-100 if n < 2 else t + 1 for n, t in enumerate(ids)]})
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return st.Manifest(file)


def in_model_form(rows):
    pipeline = st.Pipeline(rows).field("ids").field("labels", from_="ids")
    return pipeline.field("position_ids").field("segment_ids")


def arrays_of(batch):
    read = {
        name: batch.to_host(name) if batch.has_tensor(name) else batch.number(name)
        for name in batch.fields
    }
    return read | {"index": batch.index.copy(), "state": batch.state}


def load(pipeline, state=None, epoch=0, **options):
    with st.Loader(pipeline, **{"device": "cpu", "workers": 0} | options) as loader:
        if state is not None:
            loader.load_state(state)
        return [arrays_of(batch) for batch in loader.epoch(epoch)]


def pieces_in(batches):
    """Each segment's tokens, row by row. It checks all that `in_model_form` makes of them."""
    rows = []
    for batch in batches:
        positions, labels, ends = [], [], [0]
        for ids, segments in zip(batch["ids"], batch["segment_ids"], strict=True):
            pieces = [ids[segments == n].tolist() for n in range(1, segments.max() + 1)]
            padding = len(ids) - sum(map(len, pieces))
            numbered = [n for n, piece in enumerate(pieces, 1) for _ in piece]
            assert segments.tolist() == numbered + [0] * padding
            assert not ids[len(numbered) :].any()
            for piece in pieces:
                assert piece == list(range(piece[0], piece[0] + len(piece)))
                positions += range(len(piece))
                labels += [-100, *piece[1:]]
                ends.append(ends[-1] + len(piece))
            positions += [0] * padding
            labels += [-100] * padding
            ends += [ends[-1] + padding] * bool(padding)
            rows += [pieces] * bool(pieces)
        assert batch["position_ids"].ravel().tolist() == positions
        assert batch["labels"].ravel().tolist() == labels
        assert batch["cu_seq_lens_q"].tolist() == batch["cu_seq_lens_k"].tolist() == ends
        assert batch["max_length_q"] == batch["max_length_k"] == np.diff(ends).max()
    return rows


def tokens_in(rows):
    return sorted(token for row in rows for piece in row for token in piece)


class Documents:
    """A stream of documents that can save its place. `drawn` counts what this object has made."""

    def __init__(self, lengths, first=0):
        self.lengths, self.first = lengths, first
        self.start = self.at = self.drawn = 0

    def __iter__(self):
        self.at, self.start = self.start, 0
        while self.at < len(self.lengths):
            self.at, self.drawn = self.at + 1, self.drawn + 1
            yield {"ids": tokens_of(self.first + self.at - 1, self.lengths[self.at - 1])}
        self.at = 0


class SavedDocuments(Documents):
    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.start = self.at = state["at"]


def lane_lengths(lane):
    return awkward_lengths(lane, 150 + 40 * lane, 16)


def saved_lane(lane, epoch):
    return SavedDocuments(lane_lengths(lane), 1000 * lane)


def replayed_lane(lane, epoch):
    return Documents(lane_lengths(lane), 1000 * lane)


def from_text(sample):
    """A tokeniser of "DOCUMENT LENGTH"."""
    document, length = map(int, sample["text"].split())
    if length < 0:
        raise st.BadData("it is not text")
    return {"ids": tokens_of(document, length)}
