"""Starting, stopping, dying and coming back; caps; and what the operator sees."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.cli import inputs
from tests.cli.outputs import error_line
from tests.cli.processes import is_running, wait_for
from tests.daemon.running import ENDLESS

PATIENT = (*ENDLESS, "--timeout", 60)


@pytest.fixture
def refusal(bin_folder, place):
    """The one line of a daemon that must not start."""

    def call(status, *flags):
        command = [bin_folder / "stokerd", "--socket", place / "socket", *map(str, flags)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
        assert done.returncode == status, done.stderr
        (line,) = done.stderr.splitlines()
        return line

    return call


def test_clients_go_on_after_a_restart(serve, connect, pipeline, digests, device):
    daemon, file = serve(), pipeline()
    clients = [connect(daemon, file, *PATIENT, "--device", device) for _ in range(2)]
    for how, flags in [(signal.SIGKILL, ["--workers", 1]), (signal.SIGTERM, ["--memory", "3MiB"])]:
        for client in clients:
            client.wait_for_more(10)
        workers = daemon.workers()
        daemon.end(how)
        wait_for(lambda workers=workers: not any(map(is_running, workers)))
        daemon.flags += flags
        daemon.start()
    wait_for(lambda: len(daemon.clients()) == 2)
    for client in clients:
        client.wait_for_more(20)
    seen = [client.kill() for client in clients]
    expected = digests(file, *ENDLESS, "--batches", max(map(len, seen)))
    assert all(each == expected[: len(each)] for each in seen)


def test_a_new_client_waits_for_a_daemon_that_was_killed(serve, connect, pipeline, digests):
    daemon = serve()
    daemon.end(signal.SIGKILL)
    client = connect(daemon, pipeline())
    wait_for(lambda: "waiting up to 120 s" in client.err.read_text())
    daemon.start()
    assert client.finish() == digests(pipeline())


def test_a_killed_worker_is_replaced(serve, connect, pipeline, digests):
    daemon, file = serve(), pipeline()
    client = connect(daemon, file, *ENDLESS)
    client.wait_for_more()
    os.kill(daemon.workers()[0], signal.SIGKILL)
    wait_for(lambda: daemon.status()["worker_restarts"] == 1)
    client.wait_for_more(30)
    seen = client.kill()
    assert seen == digests(file, *ENDLESS, "--batches", len(seen))


def test_a_deadly_sample_ends_only_its_own_run(bin_folder, place, serve, pipeline, run, digests):
    daemon = serve("--worker-program", bin_folder.parent / "tests" / "extended_worker")
    file = place / "deadly.json"
    file.write_text(json.dumps({"source": {"type": "probe", "how": "die"}, "fields": {"text": {}}}))
    done = run(file, "--connect", daemon.socket, check=False)
    assert "probe sample 5: this sample took down 3 fresh workers" in error_line(done, 1)
    assert digests(pipeline(), "--connect", daemon.socket) == digests(pipeline())


@pytest.mark.parametrize(
    ("how", "words"), [(signal.SIGKILL, "was not back within"), (signal.SIGSTOP, "not answered")]
)
def test_a_client_gives_up_after_its_timeout(serve, connect, pipeline, how, words):
    daemon = serve()
    client = connect(daemon, pipeline(), *ENDLESS, "--timeout", 0.5)
    client.wait_for_more()
    daemon.process.send_signal(how)
    assert words in client.failure()
    daemon.end(signal.SIGKILL)


def test_a_client_will_not_go_on_with_other_data(place, images, serve, connect, pipeline):
    folder = shutil.copytree(images, place / "images")
    daemon = serve()
    client = connect(daemon, pipeline(folder), *PATIENT)
    client.wait_for_more()
    daemon.end(signal.SIGKILL)
    (folder / inputs.name_of(7, 60)).unlink()
    daemon.start()
    assert "the data changed while the daemon was away" in client.failure()


def test_no_daemon_is_a_clear_error(place, stoker, run, pipeline):
    flags = ("--connect", place / "socket")
    for done in (
        run(pipeline(), *flags, "--timeout", 0.1, check=False),
        stoker("status", *flags, check=False),
    ):
        assert f"start one with stokerd --socket {place}/socket" in error_line(done, 1)


def test_a_wrong_use_of_connect_is_a_clear_error(stoker, pipeline):
    file = pipeline()
    assert "is not a socket" in error_line(stoker("status", "--connect", file, check=False), 1)
    done = stoker("check", file, "--connect", "socket", check=False)
    assert "check always uses workers of its own" in error_line(done, 2)


def test_sigterm_leaves_nothing_behind(serve, pipeline, digests):
    daemon = serve()
    digests(pipeline(), "--connect", daemon.socket)
    workers = daemon.workers()
    assert (len(workers), daemon.end()) == (2, 0)
    assert not daemon.socket.exists()
    assert not any(map(is_running, workers))


def test_only_a_stale_socket_is_replaced(place, serve, refusal):
    daemon = serve()
    assert "a daemon is already listening" in refusal(1)
    assert daemon.status()["pid"] == daemon.process.pid
    daemon.end(signal.SIGKILL)
    assert daemon.socket.is_socket()
    assert daemon.start().end() == 0
    daemon.socket.write_text("precious")
    assert "is not a socket" in refusal(1)
    assert daemon.socket.read_text() == "precious"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--group", 0], "--group needs --root"),
        (["--root", "/dev/null"], "it is not a folder"),
        (["--workers", 0], "--workers: expected"),
        (["--workers", 3, "--max-workers", 2], "more than --max-workers"),
        (["--workers", 4, "--memory", "2MiB"], "too little for 4 workers"),
        (["--workers", 1, "--memory", "9MiB", "--max-memory", "8MiB"], "leaves nothing"),
        (["--metrics", "9464"], "expected HOST:PORT"),
        (["--worker-program", "/dev/null"], "--worker-program: /dev/null"),
        (["--socket", "s" * 200], "at most 107 bytes"),
        (["--sockets"], "see stokerd --help"),
    ],
)
def test_a_wrong_command_line(place, refusal, flags, words):
    assert words in refusal(2, *flags)
    assert not (place / "socket").exists()


@pytest.mark.parametrize(
    "cap", [("--max-clients", 1), ("--max-workers", 3), ("--max-memory", "9M")]
)
def test_past_a_cap_a_client_is_refused_until_there_is_room(serve, connect, pipeline, run, cap):
    daemon, other = serve(*cap), pipeline(seed=1)
    first = connect(daemon, pipeline(), *ENDLESS)
    first.wait_for_more()
    assert f"its {cap[0]}" in error_line(run(other, "--connect", daemon.socket, check=False), 1)
    first.wait_for_more()
    first.kill()
    wait_for(lambda: daemon.status()["clients"] == 0)
    run(other, "--connect", daemon.socket)


def test_the_index_counts_as_memory(serve, pipeline, run):
    daemon = serve("--max-memory", (8 << 20) + 100)
    done = run(pipeline(), "--connect", daemon.socket, check=False)
    assert "its --max-memory" in error_line(done, 1)


def test_status_shows_any_name_as_text(place, images, serve, connect, pipeline, stoker):
    daemon = serve()
    client = connect(daemon, pipeline(shutil.copytree(images, place / 'a"\n\x1b[0m')), *ENDLESS)
    client.wait_for_more()
    text = stoker("status", "--connect", daemon.socket).stdout
    assert f'Pipeline 1: image_folder {place}/a"\\x0a\\x1b[0m\n' in text.replace("\\x0A", "\\x0a")
    assert re.search(rf"process {client.pid} .* samples served, 0% shared", text)
    assert "\x1b" not in daemon.log()


def metrics_port(daemon):
    return int(re.search(r"http://127.0.0.1:(\d+)/", daemon.log())[1])


def fetch(daemon, target="/metrics", method="GET"):
    port = metrics_port(daemon)
    # Neither a silent connection nor a malformed request gets in the way.
    with socket.create_connection(("127.0.0.1", port), 30) as rude:
        rude.sendall(b"\0nonsense\r\n\r\n")
        assert rude.recv(100).startswith(b"HTTP/1.1 400")
    with socket.create_connection(("127.0.0.1", port), 30):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request(method, target)
        with connection.getresponse() as response:
            return response.status, response.read().decode()


def test_metrics(serve, pipeline, digests):
    daemon = serve("--metrics", "127.0.0.1:0")
    digests(pipeline(), "--connect", daemon.socket)
    wait_for(lambda: daemon.status()["clients"] == 0)
    status, text = fetch(daemon)
    values = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
    assert (status, values["stokerd_workers"]) == (200, "2")
    assert float(values["stokerd_samples_served_total"]) == daemon.status()["samples_served"] >= 60
    assert (fetch(daemon, "/")[0], fetch(daemon, method="DELETE")[0]) == (404, 405)
    if not shutil.which("promtool"):
        pytest.skip("promtool, of the package prometheus, is not installed")
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True, timeout=60)


def test_the_limits_on_requests_for_metrics(serve):
    address = ("127.0.0.1", metrics_port(serve("--metrics", "127.0.0.1:0")))
    with contextlib.ExitStack() as stack:
        oldest, silent, long, *_, head = (
            stack.enter_context(socket.create_connection(address, 30)) for _ in range(17)
        )
        assert oldest.recv(1) == b""
        long.sendall(b"GET /metrics HTTP/1.1\r\nLong: ".ljust(9000, b"x"))
        assert long.recv(100).startswith(b"HTTP/1.1 400")
        head.sendall(b"HEAD /metrics?a=b HTTP/1.1\r\n\r\n")
        answer = stack.enter_context(head.makefile("rb")).read()
        assert re.fullmatch(rb"(?s)HTTP/1.1 200 .*Content-Length: [1-9]\d+\r\n\r\n", answer)
        assert silent.recv(1) == b""  # It times out.


def test_by_default_it_has_one_socket_and_no_cuda(serve):
    process = Path(f"/proc/{serve().process.pid}")
    opened = [str(link.readlink()) for link in (process / "fd").iterdir() if int(link.name) > 2]
    assert sum(name.startswith("socket:") for name in opened) == 1
    assert not re.search("libcuda|libstoker", (process / "maps").read_text())
    assert b"cudaHostRegister" not in (process / "exe").read_bytes()


def test_the_systemd_unit(bin_folder, place):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    text = (Path(__file__).parents[2] / "daemon/stokerd.service").read_text()
    (place / "stokerd.service").write_text(text.replace("=stokerd", f"={bin_folder}/stokerd"))
    command = ["systemd-analyze", "verify", place / "stokerd.service"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0, done.stderr
    assert "stokerd.service" not in done.stderr
