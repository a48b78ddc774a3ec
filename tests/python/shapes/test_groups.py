"""The order of `batch_shapes`: groups, ranks, and resuming."""

import bisect
import collections
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.python.package import st
from tests.python.shapes.pictures import (
    SHAPES,
    SIZES,
    grouped,
    load,
    load_ranks,
    nearest,
    pixels,
    read,
    samples_in,
    write_folder,
)

ALL = list(range(len(SIZES)))
TOTALS = collections.Counter(map(nearest, SIZES))


def assert_one_shape_a_step(steps, shapes=SHAPES):
    for step in steps:
        (shape,) = {batch.shape for batch in step}
        assert {nearest(SIZES[sample], shapes) for sample in samples_in([step])} == {shape}
        assert len({batch.state for batch in step}) == 1


@pytest.mark.parametrize("last", ["keep", "pad", "even", "wrap", "discard"])
@pytest.mark.parametrize("world", [1, 3])
def test_all_ranks_get_one_shape_and_the_last_batch_rule_applies_to_each_group(folder, world, last):
    steps = load_ranks(grouped(folder).shuffle().batch(4, last), world)
    assert_one_shape_a_step(steps)
    samples, stride = samples_in(steps), 4 * world
    rows = {len(batch.index) for step in steps for batch in step}
    if last == "discard":
        assert len(set(samples)) == len(samples) == sum(n - n % stride for n in TOTALS.values())
    else:
        assert sorted(samples if last in ("keep", "pad") else set(samples)) == ALL
        assert len(steps) == sum(-(-n // stride) for n in TOTALS.values())
    if last in ("pad", "wrap", "discard"):
        assert rows == {4}
    if last == "even":
        assert all(len({len(batch.samples) for batch in step}) == 1 for step in steps)


@pytest.mark.parametrize("shuffle", [False, True, st.BlockShuffle(4, window=3)], ids=str)
def test_a_state_resumes_at_every_step(folder, shuffle):
    pipeline = grouped(folder).shuffle(shuffle).batch(3)
    shard = st.Shard(1, 2)
    whole = load(pipeline, 1, shard=shard)
    with st.Loader(pipeline, device="cpu", workers=0, shard=shard) as loader:
        for step, batch in enumerate(whole[:-1]):
            loader.load_state(st.State.from_json(batch.state.to_json()))
            assert read(loader, 1) == whole[step + 1 :]
    assert (whole[-1].state.epoch, whole[-1].state.groups) == (2, ())


def test_other_world_and_batch_sizes_finish_the_epoch_with_the_same_pixels(folder):
    pipeline = grouped(folder).shuffle().seed(3)
    alone = {batch.index[0]: batch["image"][0] for batch in load(pipeline)}
    taken, state = [], None
    for world, size, count in [(2, 3, 3), (3, 2, 2), (1, 5, 2), (4, 2, 99)]:
        steps = load_ranks(pipeline.batch(size), world, state=state)[:count]
        taken += steps
        state = steps[-1][0].state
    assert_one_shape_a_step(taken)
    assert sorted(samples_in(taken)) == ALL
    for batch in (batch for step in taken for batch in step):
        for sample, image in zip(batch.samples, batch["image"], strict=False):
            assert np.array_equal(image, alone[sample])


def test_each_epoch_mixes_the_groups_anew_whatever_the_workers(folder, device):
    pipeline = grouped(folder).shuffle().batch(4)
    epochs = [load(pipeline, epoch) for epoch in range(8)]
    assert load(pipeline, 5, workers=3, device=device) == epochs[5]
    orders = [[batch.shape for batch in epoch] for epoch in epochs]
    assert len(set(map(tuple, orders))) == 8
    assert len({order.index(SHAPES[-1]) for order in orders}) > 3


def test_subsets_and_weights_choose_the_samples_as_they_do_without_groups(folder):
    pipeline = grouped(folder).subset(st.Split(0.2, 0.9)).weights("balanced").batch(4)
    plain = st.Pipeline(st.ImageFolder(folder)).field("label").subset(st.Split(0.2, 0.9))
    for epoch in range(2):
        steps = load_ranks(pipeline, 2, epoch=epoch)
        assert_one_shape_a_step(steps)
        expected = samples_in([load(plain.weights("balanced"), epoch)])
        assert sorted(samples_in(steps)) == sorted(expected)


def test_a_state_of_other_groups_is_refused_within_an_epoch(folder):
    pipeline = grouped(folder).batch(4)
    batches = load(pipeline)
    other = grouped(folder, shapes=SHAPES[:2]).batch(4)
    with pytest.raises(st.PipelineError, match="batch_shapes, which can change only between"):
        load(other, state=batches[0].state)
    assert load(other, 1, batches[-1].state) == load(other, 1)
    for groups in [(), (4, 0, 0), (0, 0, 0, 4), (5, -1, 0, 0), (1, 1, 1, 0)]:
        with pytest.raises(st.PipelineError, match='the state\'s "groups"'):
            load(pipeline, state=replace(batches[0].state, groups=groups))


def test_small_groups_can_join_others_and_are_not_dropped_in_silence(folder, capfd, caplog):
    load(grouped(folder).batch(2, "discard"))
    assert "no epoch has the 1 samples in 1 groups" in capfd.readouterr().err + caplog.text
    steps = load_ranks(grouped(folder, shapes=SHAPES, min_samples=2).batch(2), 1)
    assert_one_shape_a_step(steps, SHAPES[:3])
    assert sorted(samples_in(steps)) == ALL
    with pytest.raises(st.PipelineError, match="in any group of batch_shapes"):
        load(grouped(folder).batch(50, "discard"))


def test_the_default_groups_are_those_of_torchvisions_detection_recipes(folder):
    bins = (2 ** np.linspace(-1, 1, 7)).tolist()
    group = [bisect.bisect_right(bins, width / height) for height, width in SIZES]
    pipeline = st.Pipeline(st.ImageFolder(folder)).field("image", st.DecodeImage(), st.PadImage())
    batches = load(pipeline.batch_shapes().batch(100))
    expected = [[n for n in ALL if group[n] == number] for number in set(group)]
    assert [batch.index for batch in batches] == sorted(expected)
    for batch in load(pipeline.batch_shapes(ratios=[0.5, 2]).batch(100)):
        assert len({width >= height for height, width in batch["image_size"]}) == 1


def test_a_resolution_gives_the_largest_shapes_within_its_area(tmp_path):
    sizes = [(64, width) for width in range(8, 500, 3)] + [(h, 64) for h in range(64, 500, 3)]
    pipeline = grouped(write_folder(tmp_path, sizes), resolution=64, multiple_of=8, max_ratio=3)
    wide = {(64, 64), (56, 72), (48, 80), (40, 88), (40, 96)}
    assert {b.shape for b in load(pipeline.batch(999))} == wide | {s[::-1] for s in wide}


@pytest.mark.parametrize("crop", ["center", "random"])
def test_the_pixels_are_pillows_and_the_field_tells_the_crop(folder, device, crop):
    resize = st.ResizeToBatchShape("lanczos", crop)
    pipeline = grouped(folder, st.DecodeImage(), resize, st.RandomFlip()).batch(8)
    flips, corners = set(), set()
    for batch in load(pipeline.field("ids", st.SizeAndCrop(), follow="image"), device=device):
        for sample, image, ids in zip(batch.index, batch["image"], batch["ids"], strict=True):
            height, width, top, left, *shape = ids.tolist()
            assert ((height, width), tuple(shape)) == (SIZES[sample], batch.shape)
            scale = max(shape[0] / height, shape[1] / width)
            cover = [int(side * scale + 0.5 + 1e-9) for side in (width, height)]
            picture = Image.fromarray(pixels(sample, SIZES[sample])).resize(cover, Image.LANCZOS)
            views = [np.asarray(picture), np.asarray(picture)[:, ::-1]]
            found = [np.array_equal(v[top:, left:][: shape[0], : shape[1]], image) for v in views]
            flips.add(found.index(True))
            corners.add(abs(2 * top + shape[0] - cover[1]) + abs(2 * left + shape[1] - cover[0]))
    assert flips == {0, 1}
    assert (max(corners) <= 1) == (crop == "center")


def test_it_survives_a_pipeline_file(folder):
    pipeline = grouped(folder, shapes=SHAPES, min_samples=2, sizes=["h", "w"], field="image")
    assert pickle.loads(pickle.dumps(pipeline)) == pipeline != grouped(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.batch_shapes(64, shapes=SHAPES), "give only one of"),
        (lambda p: p.batch_shapes(32), "resolution: expected a number from 64"),
        (lambda p: p.batch_shapes(4096, multiple_of=1), "raise multiple_of"),
        (lambda p: p.batch_shapes(shapes=[(8, 8), (16, 16)]), "two groups have the aspect ratio"),
        (lambda p: p.batch_shapes(shapes=[(8, 0)]), "shapes: expected a number from 1"),
        (lambda p: p.batch_shapes(shapes=[(8,)]), "height, width"),
        (lambda p: p.batch_shapes(multiple_of=32), 'only with "resolution"'),
        (lambda p: p.batch_shapes(), "needs the pipeline's batch_shapes"),
        (lambda p: p.batch_shapes(64, field="photo"), "batch_shapes.field"),
        (lambda p: p.batch_shapes(64, sizes=["h"]), "expected two columns"),
        (lambda p: p.batch_shapes(64, sizes=["h", "w"]), 'no column "h"'),
        (lambda p: p.batch(2, "rollover"), "cannot carry samples"),
        (lambda p: p.batch_tokens(99), "this or batch_tokens"),
        (lambda p: p.field("ids", st.SizeAndCrop()), 'the key "follow"'),
    ],
)
def test_mistakes(folder, change, message):
    with pytest.raises(st.PipelineError, match=message):
        load(change(grouped(folder)))


def test_groups_need_an_op_that_uses_them(folder):
    with pytest.raises(st.PipelineError, match="add the op resize_to_batch_shape"):
        load(grouped(folder, st.DecodeImage()))
