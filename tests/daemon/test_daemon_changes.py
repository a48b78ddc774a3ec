"""Data that changes under a daemon's clients."""

import json
import shutil

import pytest

from tests.cli import inputs
from tests.daemon.running import ENDLESS


@pytest.fixture
def tokens(place):
    """The pipeline of a file so large that excerpts see little of it."""
    (place / "tokens").write_bytes(b"\1" * (1 << 20))
    source = {"type": "tokens", "path": "tokens", "dtype": "uint8", "length": 16}
    file = place / "tokens.json"
    file.write_text(json.dumps({"source": source, "fields": {"tokens": {}}, "batch_size": 64}))
    return file


def test_a_client_notices_one_byte_that_changed_while_the_daemon_was_away(
    place, serve, connect, tokens
):
    daemon = serve()
    client = connect(daemon, tokens, *ENDLESS)
    client.wait_for_more()
    daemon.end()
    (place / "tokens").chmod(0o600)
    daemon.start()
    client.wait_for_more(100)

    daemon.end()
    with (place / "tokens").open("r+b") as file:
        file.seek(5000)
        file.write(b"\2")
    daemon.start()
    assert "the data changed while the daemon was away" in client.failure()


def test_a_picture_that_is_overwritten_stops_only_the_clients_that_began_before(
    place, images, serve, connect, pipeline, digests
):
    folder = shutil.copytree(images, place / "images")
    daemon, file = serve(), pipeline(folder)
    client = connect(daemon, file, *ENDLESS)
    client.wait_for_more()
    shutil.copyfile(folder / inputs.name_of(1, 60), folder / inputs.name_of(0, 60))
    assert "has changed since the loader was made" in client.failure()
    assert digests(file, "--connect", daemon.socket) == digests(file)


def test_clients_still_share_after_a_change_that_leaves_the_index_as_it_was(
    place, images, serve, connect, pipeline
):
    folder = shutil.copytree(images, place / "images")
    daemon, file = serve(), pipeline(folder)
    connect(daemon, file, *ENDLESS).wait_for_more()
    (folder / "passing").touch()
    (folder / "passing").unlink()
    connect(daemon, file, *ENDLESS).wait_for_more()
    status = daemon.status()
    assert status["listings"] == 2
    assert [len(shared["clients"]) for shared in status["pipelines"]] == [2]
