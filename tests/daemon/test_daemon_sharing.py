"""Clients share work, and hold nobody up."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.cli import inputs
from tests.cli.outputs import indices, parse_lines
from tests.cli.processes import wait_for
from tests.daemon import wire
from tests.daemon.running import ENDLESS


@pytest.fixture
def hold(open_message):
    """Opens a pipeline and asks for nothing, so that the daemon keeps what others load."""

    def call(daemon, file):
        holder = wire.Wire.to(daemon.socket)
        holder.send(wire.hello(), open_message(file))
        holder.until(wire.OPENED)
        return holder

    return call


def test_clients_share_whatever_their_batch_size_and_rank(serve, connect, pipeline, digests, hold):
    daemon = serve("--memory", "32MiB")  # One ring remembers all, should one worker do it all.
    runs = [(pipeline(), ()), (pipeline(), ()), (pipeline(batch_size=4, on_error="mask"), ())]
    runs += [(pipeline(batch_size=5), ("--shard", f"{rank}/2")) for rank in range(2)]
    with hold(daemon, pipeline()):
        clients = [connect(daemon, file, "--epochs", 10, *flags) for file, flags in runs]
        for client, (file, flags) in zip(clients, runs, strict=True):
            assert client.finish() == digests(file, "--epochs", 10, *flags)
        status = daemon.status()
    assert len(status["pipelines"]) == 1
    assert 600 <= status["samples_loaded"] < 720  # With what was prefetched.
    assert status["shared_fraction"] > 0.7


def test_another_seed_shares_nothing(serve, pipeline, digests, hold):
    daemon = serve()
    with hold(daemon, pipeline()):
        for file in (pipeline(), pipeline(seed=1)):
            assert digests(file, "--connect", daemon.socket) == digests(file)
        status = daemon.status()
    assert (len(status["pipelines"]), status["samples_shared"]) == (2, 0)


def test_a_late_client_shares_what_is_kept_and_gets_the_rest_anew(serve, pipeline, digests, hold):
    daemon, file = serve("--memory", "2MiB"), pipeline(size=64)
    flags = ("--epochs", 8, "--connect", daemon.socket)
    with hold(daemon, file):
        assert digests(file, *flags) == digests(file, *flags) == digests(file, "--epochs", 8)
        assert daemon.status()["samples_loaded"] > 900


def test_slots_are_taken_back_from_one_that_never_returns_them(serve, pipeline, digests, hold):
    daemon, file = serve("--memory", "2MiB"), pipeline(size=64)
    with hold(daemon, file) as hoarder:
        hoarder.send(wire.ask(0, range(8)))
        loan = hoarder.loan()
        served = digests(file, "--epochs", 8, "--connect", daemon.socket)
        assert served == digests(file, "--epochs", 8)
        status = daemon.status()
        assert status["slots_taken_back"] > 0
        assert status["pipelines"][0]["clients"][0]["state"] == "stalled"
        hoarder.send(wire.message(wire.RETURN, loan.id, 0), wire.message(wire.PING))
        hoarder.until(wire.PONG)


@pytest.mark.parametrize("size", [64, 256], ids=["rows within a slot", "rows over several"])
def test_a_stopped_client_holds_nobody_up_and_goes_on_right(
    serve, connect, pipeline, digests, device, size
):
    daemon, file = serve("--memory", "2MiB"), pipeline(size=size)
    stopped = connect(daemon, file, *ENDLESS, "--device", device)
    stopped.wait_for_more(3)

    def stop_with_slots_on_loan():
        stopped.process.send_signal(signal.SIGCONT)
        stopped.wait_for_more()
        stopped.process.send_signal(signal.SIGSTOP)
        return any(daemon.clients()[stopped.pid]["state"] == "stalled" for _ in range(20))

    wait_for(stop_with_slots_on_loan, 60)
    flags = ("--epochs", 6 if size == 64 else 1)
    assert digests(file, *flags, "--connect", daemon.socket) == digests(file, *flags)
    assert daemon.status()["slots_taken_back"] > 0
    stopped.process.send_signal(signal.SIGCONT)
    stopped.wait_for_more(12)
    seen = stopped.kill()
    assert seen == digests(file, *ENDLESS, "--batches", len(seen))


def test_a_slow_client_holds_nobody_up(serve, connect, pipeline, digests):
    daemon, file = serve("--memory", "2MiB"), pipeline(size=8, batch_size=1)
    slow = connect(daemon, file, "--epochs", 20, stdout=subprocess.PIPE, text=True, pipesize=4096)
    first = slow.process.stdout.readline()
    expected = digests(file, "--epochs", 20)
    assert digests(file, "--epochs", 20, "--connect", daemon.socket) == expected
    assert slow.process.poll() is None
    assert parse_lines(first + slow.process.stdout.read()) == expected


def test_small_batches_are_loaded_further_ahead(serve, connect, pipeline):
    daemon, file = serve(), pipeline(size=8, batch_size=3000, last_batch="rollover")
    # It stops at its first digest, which is too long for the pipe.
    client = connect(daemon, file, *ENDLESS, stdout=subprocess.PIPE, pipesize=4096)
    wait_for(lambda: daemon.clients().get(client.pid, {}).get("epoch", 0) >= 9 * 3000 // 60)


@pytest.mark.parametrize("seconds", ["0.0", "0.1"])
def test_a_pipeline_stays_warm_for_a_while(serve, pipeline, digests, seconds):
    daemon, file = serve(), pipeline()
    digests(file, "--connect", daemon.socket)
    workers = daemon.workers()
    wait_for(lambda: daemon.status()["pipelines"][0]["state"] == "warm")
    digests(file, "--connect", daemon.socket)
    assert (daemon.status()["listings"], daemon.workers()) == (1, workers)

    brief = serve("--keep-warm", seconds, socket="brief")
    digests(file, "--connect", brief.socket)
    wait_for(lambda: not brief.workers())
    assert brief.status()["memory_bytes"] == 0


def test_a_warm_pipeline_serves_the_data_as_it_is_now(place, images, serve, pipeline, digests):
    folder = shutil.copytree(images, place / "images")
    daemon, file = serve(), pipeline(folder)
    before = digests(file, "--connect", daemon.socket)
    (folder / inputs.name_of(0, 60)).write_bytes(inputs.encode(inputs.noise("edited")))
    assert before != digests(file, "--connect", daemon.socket) == digests(file)
    assert daemon.status()["listings"] == 2  # The index has a digest of that file's content.
    (folder / "class1/new.png").write_bytes(inputs.encode(inputs.noise("new")))
    after = digests(file, "--connect", daemon.socket)
    assert (len(indices(after)), after) == (61, digests(file))


def test_a_client_that_comes_during_a_listing_gets_the_data_as_it_is_now(
    bin_folder, place, images, serve, pipeline, open_message
):
    folder, gate, program = shutil.copytree(images, place / "images"), place / "gate", place / "w"
    program.write_text(
        f'#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.02; done\nexec {bin_folder}/stoker-worker "$@"'
    )
    program.chmod(0o755)
    daemon = serve("--worker-program", program, "--workers", 1)
    request = open_message(pipeline(folder))
    with wire.Wire.to(daemon.socket) as first:
        first.send(wire.hello(), request)
        worker = Path(f"/proc/{wait_for(daemon.workers)[0]}/stat")
        with wire.Wire.to(daemon.socket) as late:
            late.send(wire.hello(), wire.message(wire.PING))
            late.until(wire.PONG)
            # The daemon hears of the finished listing only together with the late client.
            daemon.process.send_signal(signal.SIGSTOP)
            try:
                gate.touch()
                wait_for(lambda: "(stoker-worker) S" in worker.read_text())
                (folder / "class1/new.png").write_bytes(inputs.encode(inputs.noise("new")))
                late.send(request)
            finally:
                daemon.process.send_signal(signal.SIGCONT)
            late.until(wire.OPENED)
            late.send(wire.ask(0, [60]))
            assert late.loan().payload_bytes > 0


def test_a_change_splits_a_busy_pipeline_only_if_it_is_to_the_data(
    place, images, serve, pipeline, digests, hold
):
    folder = shutil.copytree(images, place / "images")
    daemon, file = serve(), pipeline(folder)
    with hold(daemon, file):
        (folder / "notes.txt").touch()
        assert digests(file, "--connect", daemon.socket) == digests(file)
        assert [each["id"] for each in daemon.status()["pipelines"]] == [1]
        (folder / inputs.name_of(0, 60)).unlink()
        assert digests(file, "--connect", daemon.socket) == digests(file)
        assert [each["samples"] for each in daemon.status()["pipelines"]] == [60, 59]
