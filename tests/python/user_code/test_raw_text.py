"""Raw text through a tokeniser, whose lengths are found once and then come from the cache."""

import functools
import json
import os
import random
import sys
import threading
import time

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from stoker._code.chain import Chain
from stoker._code.identity import identity_of
from stoker._code.wrappers import Step
from tests.python.user_code.support import load, plain

tokenizers = pytest.importorskip("tokenizers")

COUNT = 300
WORDS = ["the", "cat", "sat", "on", "a", "mat"]
RARE = 131


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def texts():
    draw = random.Random(0)
    texts = [" ".join(draw.choices(WORDS, k=draw.randint(1, 40))) for _ in range(COUNT)]
    texts[RARE] = "the cat sat on a catmat on a mat"
    return texts


def write(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return st.Manifest(path)


def make_tokenizer(*more):
    words = ["?", "##mat", *WORDS, *more]
    model = tokenizers.models.WordPiece({word: n for n, word in enumerate(words)}, unk_token="?")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return tokenizer


def by_length(source):
    return st.Pipeline(source).field("input_ids", st.Concat()).batch_tokens(512)


def rows_of(batches):
    rows = {}
    for batch in batches:
        pieces = np.split(batch["input_ids"], batch["input_ids_offsets"][1:-1])
        rows |= zip(batch["index"].tolist(), map(np.ndarray.tolist, pieces), strict=True)
    return [rows[index] for index in range(COUNT)]


def test_lengths_are_found_again_only_after_a_change(tmp_path, texts):
    """Each change is to one sample, which no trial looks at."""
    log = tmp_path / "calls"

    def surveys(tokenizer):
        def tokenise(sample):
            with log.open("a") as file:
                file.write(".")
            return {"input_ids": tokenizer.encode(sample["text"]).ids}

        log.write_text("")
        with st.Loader(by_length(st.Map(source, tokenise)), workers=2, device="cpu") as loader:
            rows = rows_of(
                {name: batch.to_host(name) for name in batch.fields} | {"index": batch.index}
                for batch in loader.epoch(0)
            )
        assert rows == [tokenizer.encode(text).ids for text in texts]
        return log.stat().st_size >= 2 * COUNT

    source = write(tmp_path / "text.jsonl", texts)
    assert surveys(make_tokenizer())
    assert not surveys(make_tokenizer())
    assert surveys(make_tokenizer("catmat"))
    texts[RARE] = texts[RARE].replace("on a", "a a a")
    source = write(tmp_path / "text.jsonl", texts)
    assert surveys(make_tokenizer())


def test_a_change_that_no_key_covers_is_an_error_once(tmp_path, texts):
    def tokenise(sample):
        is_rare = "catmat" in sample["text"]
        extra = int((tmp_path / "setting").read_text()) if is_rare else 0
        return {"input_ids": [1] * (len(sample["text"].split()) + extra)}

    pipeline = by_length(st.Map(write(tmp_path / "text.jsonl", texts), tokenise))
    (tmp_path / "setting").write_text("0")
    assert len(rows_of(load(pipeline))[RARE]) == 9
    (tmp_path / "setting").write_text("1")
    with pytest.raises(st.SampleError, match=r"came from the cache.* start again"):
        load(pipeline)
    assert len(rows_of(load(pipeline))[RARE]) == 10


def test_text_is_packed_as_its_tokens_are(tmp_path, texts):
    pq = pytest.importorskip("pyarrow.parquet")
    tokenizer = make_tokenizer()
    tokens = [tokenizer.encode(text).ids for text in texts]
    lines = tmp_path / "tokens.jsonl"
    lines.write_text("".join(json.dumps({"input_ids": ids, "id": 7}) + "\n" for ids in tokens))
    for name, column in {"input_ids": tokens, "text": texts}.items():
        table = sys.modules["pyarrow"].table({name: column})
        pq.write_table(table, tmp_path / f"{name}.parquet", row_group_size=64)

    def tokenise(sample):
        return {"input_ids": tokenizer.encode(sample["text"]).ids}

    def packed(source):
        return st.Pipeline(st.Packed(source, 32)).field("input_ids").field("segment_ids").batch(16)

    expected = plain(load(packed(st.Manifest(lines))))
    real = (np.array(batch["input_ids"])[np.array(batch["segment_ids"]) > 0] for batch in expected)
    assert sorted(np.concatenate(list(real))) == sorted(np.concatenate(tokens))
    assert plain(load(packed(st.Parquet(tmp_path / "input_ids.parquet")))) == expected
    parquet = st.Parquet(tmp_path / "text.parquet")
    assert plain(load(packed(st.Map(parquet, tokenise, ["text"])), workers=2)) == expected

    def shortened(sample):
        return {
            "input_ids": tokenise(sample)["input_ids"][: 8 if "catmat" in sample["text"] else 99]
        }

    with st.Loader(packed(st.Map(parquet, tokenise, ["text"])), workers=1, device="cpu") as loader:
        state = next(loader.epoch(0)).state
    changed = packed(st.Map(parquet, shortened, ["text"]))
    with st.Loader(changed, workers=1, device="cpu") as loader, pytest.raises(st.Error):
        loader.load_state(state)


def identity(function):
    return identity_of(Chain((Step(function, (), is_filter=False),), None), time.time_ns())


def test_what_a_function_is_known_by(tmp_path, monkeypatch):
    def defined(text, **names):
        scope = {"__name__": "__main__", "os": os, "functools": functools, **names}
        exec(text, scope)
        return identity(scope["f"])

    for text in [
        "def f(x): return x + {}",
        "def f(x, y={}): return x + y",
        "def g(x): return g(x - {})\ndef f(x): return [g(y) for y in x]",
        "class F:\n  @property\n  def p(self): return {}\n  def __call__(self): ...\nf = F()",
        "f = functools.partial(max, {})",
        "@functools.cache\ndef g(): return {}\ndef f(x): return g()",
        "limit = {}\nf = lambda x: x[:limit]",
    ]:
        first = defined(text.format(1))
        assert (
            "" != first == defined(f"\n\nunused = 3\n{text.format(1)}") != defined(text.format(2))
        )

    (tmp_path / "model").mkdir()
    for name, path in [
        ("model/tokenizer.json", tmp_path / "model"),
        ("words", f"{tmp_path}/words"),
    ]:
        found = []
        for content in "aab":
            (tmp_path / name).write_text(content)
            (tmp_path / "model" / f"checkpoint{len(found)}").touch()
            found.append(defined("def f(x): return path", path=path))
        assert found[0] == found[1] != found[2]

    before = defined("def f(x): return os.environ['MOST']")
    monkeypatch.setenv("MOST", "9")
    assert defined("def f(x): return os.environ['MOST']") != before

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_module.py").write_text("LIMIT = 1\ndef g(): return 1")
    module = __import__("own_module")
    found = {defined("def f(x): return m.LIMIT", m=module)}
    module.LIMIT = 2
    found.add(defined("def f(x): return m.LIMIT", m=module))
    (tmp_path / "own_module.py").write_text("LIMIT = 1\ndef g(): return 2")
    found.add(defined("def f(x): return m.LIMIT", m=module))
    del sys.modules["own_module"]
    assert len(found) == 3

    assert defined("def f(x): return held", held=threading.Lock()) != ""
    assert defined("def f(x): return held", held=(each for each in "ab")) == ""
