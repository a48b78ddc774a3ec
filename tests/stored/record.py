"""Stores a release's pipeline files and states, and the batches that follow each state.

    STOKER_BIN=BUILD/bin python -m tests.stored.record NAME

BUILD is a build of that release, with its examples and its Python package. The files go to
tests/stored/NAME, and are never changed afterwards.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.python.package import BUILD, st
from tests.stored import examples, replay


def stoker(*arguments):
    command = [BUILD / "bin/stoker", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)


def record_pipelines(data):
    for name, content in examples.pipelines():
        text = st.Pipeline.from_json(json.dumps(content), data).to_json()
        file, state = data / "pipeline.json", data / "state.json"
        file.write_text(text)
        stoker(*replay.command(file, BUILD / "bin"), "--batches", 2, "--save-state", state)
        yield (
            name,
            {
                "pipeline": text.replace(str(data), replay.STORED_FOLDER),
                "state": state.read_text(),
                "batches": replay.batches_after(stoker, file, state, BUILD / "bin"),
            },
        )


def record_state_dicts(data):
    for name, make in examples.torch_loaders(st, data).items():
        loader = make()
        batches = iter(loader)
        next(batches)
        yield name, {"state_dict": loader.state_dict(), "batches": examples.as_lists(batches)}


def main():
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        examples.write_data(data)
        for name, record in [("pipelines", record_pipelines), ("state_dicts", record_state_dicts)]:
            lines = [json.dumps({"name": key} | stored) + "\n" for key, stored in record(data)]
            (folder / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
