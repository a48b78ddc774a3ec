"""States of a stream with lanes."""

import dataclasses
import functools
import itertools

import pytest

from tests.python.package import st

# isort: split
from tests.python.generated.makers import SavedWalk, Walk, counting, tags
from tests.python.user_code.support import on_host, plain


def opened(pipeline, workers=1, **options):
    return st.Loader(pipeline, workers=workers, device="cpu", **options)


def run(loader, state=None, epochs=1):
    """The batches from a state on, and the state after each."""
    if state is not None:
        loader.load_state(st.State.from_json(state.to_json()))
    first = 0 if state is None else state.epoch
    taken = [(on_host(b), b.state) for e in range(first, epochs) for b in loader.epoch(e)]
    return plain(batch for batch, _ in taken), [after for _, after in taken]


def uneven(kind, lane, epoch):
    return kind(lane, epoch, (150, 7, 70)[lane])


@pytest.mark.parametrize(("kind", "buffer"), [(Walk, 1), (SavedWalk, 1), (SavedWalk, 30)])
def test_a_state_resumes_at_every_step_with_other_workers(kind, buffer):
    pipeline = st.Pipeline(st.Generated(functools.partial(uneven, kind), lanes=3)).field("x")
    pipeline = pipeline.shuffle(st.BufferShuffle(buffer=buffer)).batch(16)
    with opened(pipeline, 2) as loader:
        batches, states = run(loader, epochs=2)
    assert len(batches) == 30
    assert any(state.snapshots for state in states) == (kind is SavedWalk)
    with opened(pipeline, 1 if buffer == 1 else 3) as loader:
        for step, state in enumerate(states):
            assert run(loader, state, epochs=2)[0] == batches[step + 1 :]


def test_snapshots_resume_in_constant_time_on_any_world_that_divides_the_lanes():
    pipeline = st.Pipeline(st.Generated(SavedWalk, lanes=4)).field("tag").field("x").field("age")

    def ranks(world, state=None):
        for rank in range(world):
            with opened(pipeline.batch(400 // world).steps(12), shard=(rank, world)) as loader:
                yield run(loader, state)

    def rows(results, step):
        batches = [batches[step] for batches, _ in results]
        return sorted(row for each in batches for row in zip(each["tag"], each["x"], strict=True))

    before = list(ranks(2))
    merged = st.State.merge(states[9] for _, states in before)
    for world in (1, 4):
        after = list(ranks(world, merged))
        assert [rows(after, step) for step in (0, 1)] == [rows(before, step) for step in (10, 11)]
        assert max(batches[0]["age"][0] for batches, _ in after) <= 64

    # One rank's state serves all, and the lanes that it has no snapshots of are replayed.
    (alone,) = ranks(1, before[0][1][9])
    assert rows([alone], 0) == rows(before, 10)
    assert alone[0][0]["age"][:2] == [41, 1001]


def test_a_state_of_another_stream_is_refused():
    with opened(tags(counting(), 2, 4)) as loader:
        state = next(itertools.islice(loader.epoch(0), 3, None)).state
        for change, message in (
            ({"lanes": 4}, "lanes is 4 in the state and 2 here"),
            ({"buffer": 8}, "shuffle.buffer is 8"),
            ({"snapshots": "0:0:1:xy;"}, "damaged"),
            ({"snapshots": "0:0:1:ab"}, "damaged"),
        ):
            with pytest.raises(st.PipelineError, match=message):
                loader.load_state(dataclasses.replace(state, **change))
