"""What `Generated` gives, against naive loops over the same generators."""

import itertools
import random

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.python.generated import makers
from tests.python.generated.makers import Walk, counting, in_turn, tag, tags, tags_of
from tests.python.user_code.support import load, on_host, plain

LENGTHS = (9, 0, 2, 30, 5)


def cut(items, size):
    return [items[at : at + size] for at in range(0, len(items), size)]


@pytest.mark.parametrize("workers", [0, 3])
def test_lanes_are_read_in_turn_until_all_have_ended(workers, device):
    batches = load(tags(counting(*LENGTHS), 5, 4), (0, 1, 7), workers=workers, device=device)
    assert tags_of(batches) == [b for epoch in (0, 1, 7) for b in cut(in_turn(LENGTHS, epoch), 4)]


@pytest.mark.parametrize(
    ("last", "expected"),
    [("discard", []), ("pad", [[10_002, -100, -100]]), ("wrap", [[10_002] * 3])],
)
def test_the_last_batch_follows_its_rule(last, expected):
    pipeline = tags(counting(1, 3), 2, 3).batch(3, last).steps(5)
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        assert tags_of(map(on_host, loader.epoch(0))) == [[0, 10_000, 10_001], *expected]
        assert (loader.state().epoch, loader.state().step) == (1, 0)


def test_random_draws_depend_on_the_lane_and_not_on_the_workers():
    shared = random.Random(0)

    def items(lane, epoch):
        return ({"x": [*step["x"], shared.random()]} for step in Walk(lane, epoch, 40))

    pipeline = st.Pipeline(st.Generated(items, lanes=3)).field("x", lambda x: x + random.random())
    one, two = (plain(load(pipeline.batch(7), (0, 1), workers=count)) for count in (1, 2))
    assert one == two
    assert len({number for batch in one for row in batch["x"] for number in row}) == 2 * 120 * 4


def test_a_generator_that_seeds_itself_draws_what_it_draws_alone():
    def items(lane, epoch):
        random.seed(lane)
        np.random.seed(lane)
        for _ in range(100):
            yield {"x": [random.random(), np.random.normal()]}

    alone = zip(*(list(items(lane, 0)) for lane in range(2)), strict=True)
    batches = load(st.Pipeline(st.Generated(items, lanes=2)).field("x").batch(2))
    assert [batch["x"].tolist() for batch in batches] == [[a["x"], b["x"]] for a, b in alone]


def test_an_iterator_that_the_function_holds_is_not_used_up():
    held = [iter(range(3)), iter(range(10, 12))]
    batches = load(tags(lambda lane, epoch: held[lane], 2, 9), (0, 1))
    assert tags_of(batches) == [[0, 10, 1, 11, 2]] * 2


def test_the_buffer_shuffles_each_item_once_and_not_far():
    lengths = (70, 45)
    pipeline = tags(counting(*lengths), 2, 200).shuffle(st.BufferShuffle(buffer=32))
    first, second = tags_of(load(pipeline, (0, 1), workers=2))
    assert sorted(first) == sorted(in_turn(lengths))
    assert 0 < max(abs(a - b) for a, b in zip(first, in_turn(lengths), strict=True)) < 16
    assert first != [number - tag(0, 1, 0) for number in second]
    assert [first] != tags_of(load(pipeline.seed(1)))


def test_jpeg_bytes_give_the_pixels_of_a_folder(tmp_path, device):
    (tmp_path / "a").mkdir()
    files = [makers.jpeg_of(number) for number in range(12)]
    for number, file in enumerate(files):
        (tmp_path / "a" / f"{number:02}.jpg").write_bytes(file)
    stream = st.Generated(lambda lane, epoch: files[lane::3], lanes=3, classes=["a"])
    results = []
    for source in (stream, st.ImageFolder(tmp_path)):
        ops = st.DecodeImage(), st.RandomResizedCrop(16), st.RandomFlip()
        pipeline = st.Pipeline(source).field("image", *ops).batch(5)
        jpeg = "workers" if device == "cpu" else "gpu"
        with st.Loader(pipeline, workers=2, device=device, jpeg=jpeg) as loader:
            results.append([batch.to_host("image").tolist() for batch in loader.epoch(0)])
            assert loader.stats().gpu_images == (0 if device == "cpu" else 12)
            assert loader.classes == ["a"]
    assert results[0] == results[1]


def test_steps_end_an_endless_stream_and_little_is_drawn_ahead(tmp_path):
    def items(lane, epoch):
        for item in itertools.count():
            (tmp_path / f"{epoch}-{item}").touch()
            yield {"tag": tag(lane, epoch, item)}

    with st.Loader(tags(items, 1, 10).steps(30), workers=1, device="cpu", prefetch=1) as loader:
        assert loader.steps() == 30
        for batch in loader.epoch(0):
            assert len(list(tmp_path.glob("0-*"))) <= (batch.step + 10) * 10
        assert (batch.step, loader.state().epoch, loader.state().step) == (29, 1, 0)
        assert loader.key(7) == "lane 0, item 7"


def test_ranks_share_the_batches_of_one():
    pipeline = tags(counting(), 4, 6).shuffle().steps(5)
    whole = tags_of(load(pipeline))
    ranks = [tags_of(load(pipeline.batch(3), shard=(rank, 2))) for rank in range(2)]
    assert [
        [*itertools.chain(*zip(*step, strict=True))] for step in zip(*ranks, strict=True)
    ] == whole


def test_ranks_whose_lanes_end_are_padded_or_told_the_remedy():
    pipeline = tags(counting(5, 1), 2, 2).steps(3)
    with pytest.raises(st.PipelineError, match=r"lane 1 ended after 1 items.*lower steps"):
        load(pipeline, shard=(1, 2))
    ranks = [load(pipeline.batch(2, "pad"), shard=(rank, 2)) for rank in range(2)]
    assert [[batch["index"].tolist() for batch in rank] for rank in ranks] == [
        [[0, 2], [4, 6], [8, -1]],
        [[1, -1], [-1, -1], [-1, -1]],
    ]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda each: each, {"shard": (0, 2)}, "leave the others waiting; set steps"),
        (lambda each: each.steps(1), {"shard": (0, 3)}, "4 cannot be dealt evenly to 3 ranks"),
        (lambda each: each.weights("tag"), {}, "weights: a stream"),
        (lambda each: each.subset([1]), {}, "subset: a stream"),
        (lambda each: each.batch(2, "rollover"), {}, "last_batch: "),
        (lambda each: each, {"daemon": "unused"}, "daemon: "),
    ],
)
def test_what_a_stream_cannot_do_is_refused_with_the_reason(change, options, message):
    with pytest.raises(st.PipelineError, match=message):
        load(change(tags(counting(), 4, 2)), **options)


def test_a_stream_has_no_length():
    with st.Loader(tags(counting(3), 1, 2), workers=1, device="cpu") as loader:
        for ask in (loader.steps, lambda: loader.samples, lambda: len(st.Generated(counting()))):
            with pytest.raises(TypeError, match="found only by reading"):
                ask()
