"""The sources and ops of extended_worker.cpp, when they or their pipelines are wrong."""

import pytest

from tests.cli.outputs import indices

PROBE = {"type": "probe"}
FIELDS = {"x": ["draws"]}


def in_source(how):
    return PROBE | {"how": how}, FIELDS


def in_op(how):
    return PROBE | {"samples": 7}, {"x": ["text", {"op": "keep", "how": how}]}


@pytest.mark.parametrize(("pipeline", "name"), [(in_source, "probe"), (in_op, "keep")])
def test_only_bad_data_is_a_bad_sample(error, digests, pipeline, name):
    assert f"probe sample 5: {name}: it is rotten" in error(1, *pipeline("bad"))
    assert indices(digests(*pipeline("bad"), on_error="mask"))[4:7] == [4, -1, 6]
    assert 5 not in indices(digests(*pipeline("bad"), on_error="replace"))
    away = error(1, *pipeline("io"), "--timeout", 1, on_error="mask")
    assert f"probe sample 5: {name}: the disk is away" in away
    for how, text in [
        ("bug", r"two\x0alines"),
        ("int", "it threw an exception of type int"),
        ("silent", "it threw an exception of type std::range_error"),
        ("text", "plain text"),
        ("string", "a string"),
        ("nested", "it failed: the cause"),
        ("type", "it returned float32 [], and "),
    ]:
        assert f"probe sample 5: {name}: {text}" in error(1, *pipeline(how), on_error="mask")


@pytest.mark.parametrize(
    ("how", "status", "text"),
    [
        (
            "length",
            1,
            'sample 5: probe: it returned a length of 7, and length(), for "ids", says 6',
        ),
        ("columns", 1, "sample 5: probe: columns() has 6 columns, and read() returned 5"),
        ("die", 1, "sample 5: this sample took down"),
        ("label", 2, "source (probe): the label of sample 5: expected a number from 0 to 1"),
        ("twice", 2, 'source (probe): the column "ids" is there twice'),
    ],
)
def test_a_source_is_held_to_its_word(error, how, status, text):
    assert text in error(status, *in_source(how), on_error="replace")


def test_data_that_changed_for_a_new_worker_is_an_error(error, tmp_path):
    (tmp_path / "once").touch()
    source = PROBE | {"how": "shrink", "once": "once"}
    line = error(1, source, FIELDS, "--workers", 1, on_error="replace")
    assert "probe: size() is 22 in this worker, and was 24" in line


@pytest.mark.parametrize(
    ("keys", "member"),
    [
        ({"weights": "balanced"}, "label()"),
        ({"weights": "file"}, "number()"),
        ({"batch_tokens": {"max": 9}}, "length()"),
    ],
)
def test_sampling_names_the_member_that_it_lacks(error, keys, member):
    source = {"type": "files", "paths": ["pipeline.json"]}
    assert member in error(2, source, {"x": ["file", "tokenize", "pad"]}, **keys)


def test_a_key_names_the_sample(error):
    source = {"type": "files", "paths": ["pipeline.json"]}
    assert "files pipeline.json: " in error(1, source, {"x": ["file", "decode_image"]})


@pytest.mark.parametrize(
    ("source", "ops", "text"),
    [
        ({"type": "prob"}, [], 'source: unknown type "prob"; did you mean "probe"?'),
        ({"type": "ImageFolder"}, [], 'did you mean "image_folder"?'),
        (PROBE, ["centre_crop"], 'ops[0]: unknown op "centre_crop"; did you mean "center_crop"?'),
        (PROBE, ["keep", "tokenise"], 'ops[1]: unknown op "tokenise"; did you mean "tokenize"?'),
        (PROBE, ["probe"], 'unknown op "probe"'),
        (PROBE | {"sample": 3}, [], 'source: unknown key "sample"; did you mean "samples"?'),
        (PROBE | {"samples": 0}, [], "size() is 0, and must be from 1"),
        ({"type": "files"}, [], 'source: the key "paths" is missing'),
        (PROBE, [{"op": "keep", "how": 1}], "fields.x.ops[0].how: expected a string"),
        (PROBE, ["tokenize", "decode_image"], "already decoded, as uint8 [?]"),
        (PROBE, ["tokenize", "pad", "keep"], "put it before pad"),
    ],
)
def test_a_wrong_pipeline_is_refused(error, source, ops, text):
    assert text in error(2, source, {"x": ["text", *ops]})


def test_a_name_may_not_be_a_built_in_one(error):
    assert 'two ops named "resize"' in error(2, PROBE, FIELDS, env={"SECOND_RESIZE": "1"})


def test_without_the_program_the_error_names_the_way_out(error, bin_folder):
    plain = "--worker-program", bin_folder / "stoker-worker"
    assert "STOKER_WORKER" in error(2, PROBE, FIELDS, *plain)
    assert "workers must not be 0" in error(2, PROBE, FIELDS, "--workers", 0)
    for flags in plain, ("--workers", 0):
        line = error(2, {"type": "image_folder", "path": "."}, {"x": ["x", "resise"]}, *flags)
        assert 'did you mean "resize"?' in line
