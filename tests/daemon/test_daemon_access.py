"""Who may connect, what they may read, and what happens to those who break the protocol."""

import ctypes
import errno
import json
import mmap
import os
import struct
import subprocess
import zlib

import pytest

from tests.cli import inputs
from tests.cli.outputs import error_line
from tests.cli.processes import wait_for
from tests.daemon import wire
from tests.daemon.running import ENDLESS
from tests.data.sources.writers import image_record

OUTSIDE = "outside the folders that the daemon serves"
SECRET = "top secret"
USER, GROUP, OTHER_GROUP = 54321, 54322, 54323


def as_user(groups, action):
    """What `action` returns or raises, as text, in a process of a user that does not exist."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setgroups(groups[1:])
            os.setgid(groups[0])
            os.setuid(USER)
            os.write(writer, repr(action()).encode())
        except Exception as error:
            os.write(writer, repr(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        os.waitpid(child, 0)
        return answer.read()


def first_answer(daemon):
    with wire.Wire.to(daemon.socket) as client:
        try:
            client.send(wire.hello(), wire.message(wire.PING))
        except BrokenPipeError:
            return client.refusal()
        kind, body = client.receive()
        return "pong" if kind == wire.PONG else body[16:].decode()


def test_only_its_own_user_by_default(serve):
    daemon = serve(umask=0)
    assert daemon.socket.stat().st_mode & 0o777 == 0o600
    assert "PermissionError" in as_user([0], lambda: first_answer(daemon))
    daemon.socket.chmod(0o666)
    assert f"serves only user 0, and you are user {USER}" in as_user(
        [0], lambda: first_answer(daemon)
    )


def test_a_group_may_read_rings_and_not_write_them(images, serve, pipeline, open_message):
    as_user([GROUP], lambda: None)
    daemon, request = serve("--group", GROUP, "--root", images), open_message(pipeline())
    assert as_user([OTHER_GROUP, GROUP], lambda: first_answer(daemon)) == "'pong'"
    assert "PermissionError" in as_user([OTHER_GROUP], lambda: first_answer(daemon))

    def ways_to_write():
        with wire.Wire.to(daemon.socket) as client:
            client.send(wire.hello(), request)
            client.until(wire.OPENED)
            client.send(wire.ask(0, [0]))
            loan = client.loan()
            assert any(os.pread(client.descriptors[loan.ring], loan.payload_bytes, 4096))
            worked = []
            for name, way in {
                "write": lambda fd: os.pwrite(fd, b"x", 0),
                "map": lambda fd: mmap.mmap(fd, 8),
                "truncate": lambda fd: os.ftruncate(fd, 0),
                "chmod": lambda fd: os.fchmod(fd, 0o666),
                "reopen": lambda fd: os.open(f"/proc/self/fd/{fd}", os.O_RDWR),
            }.items():
                for descriptor in client.descriptors:
                    try:
                        way(descriptor)
                    except OSError:
                        continue
                    worked.append(name)
            return len(client.descriptors), worked

    assert as_user([GROUP], ways_to_write) == "(3, [])"
    daemon.socket.chmod(0o666)
    assert f"and group {GROUP}" in as_user([OTHER_GROUP], lambda: first_answer(daemon))


def lose_openat2():
    """From now on, this process and its children see a kernel that lacks the call."""
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    openat2, fail_with, allow = 437, 0x50000, 0x7FFF0000
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, openat2)]
    steps += [(give, 0, 0, fail_with | errno.ENOSYS), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    no_new_privileges, seccomp, with_filter = 38, 22, 2
    assert prctl(no_new_privileges, word(1), word(0), word(0), word(0)) == 0
    assert prctl(seccomp, word(with_filter), program) == 0


@pytest.fixture(params=[None, lose_openat2], ids=["with openat2", "without openat2"])
def serve_on_any_kernel(request, serve):
    return lambda *flags: serve(*flags, preexec_fn=request.param)


@pytest.fixture
def yard(place):
    """A root, and beside it a folder whose name begins the same."""
    picture = inputs.encode(inputs.noise(0))
    inputs.write_files(place / "root", {"images/a/0.png": picture, "a.rec": image_record(0, b"x")})
    secrets = {"list.csv": f"{SECRET},b\n1,2\n".encode(), "a/0.png": picture, "a.idx": b"0\t0\n"}
    inputs.write_files(place / "root2", secrets)
    return place / "root"


def manifest_of(yard, name):
    (yard / "names.csv").write_text("file\n" + "images/a/0.png\n" * 3 + f"{name}\n")
    return {"type": "manifest", "path": yard / "names.csv", "files": ["file"]}, "file"


def link(yard, name, target):
    (yard / name).symlink_to(yard.parent / "root2" / target)
    return yard / name


def table(path):
    return {"type": "manifest", "path": path}, "b"


def linked_in_folder(yard, name, target):
    link(yard, f"images/{name}", target)
    return {"type": "image_folder", "path": yard / "images"}, "image"


def linked_side_file(yard):
    link(yard, "a.idx", "a.idx")
    return {"type": "recordio", "path": yard / "a.rec"}, "image"


ESCAPES = {
    "an absolute path": lambda yard: table(yard.parent / "root2/list.csv"),
    "a file that is not there": lambda yard: table(yard.parent / "root2/none.csv"),
    "dots": lambda yard: table(f"{yard}/../root2/list.csv"),
    "a link": lambda yard: table(link(yard, "list.csv", "list.csv")),
    "a link to nothing": lambda yard: table(link(yard, "list.csv", "none.csv")),
    "a path through a link": lambda yard: table(link(yard, "door", "") / "list.csv"),
    "a path through a linked file": lambda yard: table(link(yard, "door", "list.csv") / "x"),
    "a glob": lambda yard: ({"type": "webdataset", "path": f"{yard}/../*/*.csv"}, "b"),
    "a folder": lambda yard: ({"type": "image_folder", "path": yard.parent / "root2"}, "image"),
    "a linked image": lambda yard: linked_in_folder(yard, "a/1.png", "a/0.png"),
    "a linked class": lambda yard: linked_in_folder(yard, "b", "a"),
    "dots in a manifest": lambda yard: manifest_of(yard, "../root2/list.csv"),
    "a path in a manifest": lambda yard: manifest_of(yard, yard.parent / "root2/list.csv"),
    "a side file": linked_side_file,
}


def write_source(file, source, column):
    spec = {"source": source, "fields": {"x": {"from": column}}, "batch_size": 9}
    file.write_text(json.dumps(spec | {"on_error": "replace"}, default=str))
    return file


@pytest.mark.parametrize("escape", ESCAPES)
def test_nothing_outside_the_roots_is_read(place, yard, serve_on_any_kernel, run, escape):
    file = write_source(place / "escape.json", *ESCAPES[escape](yard))
    done = run(file, "--connect", serve_on_any_kernel("--root", yard).socket, check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert OUTSIDE in done.stderr.splitlines()[-1]
    assert SECRET not in done.stderr


def test_another_process_cannot_mount_a_file_into_a_root(place, yard, serve_on_any_kernel, run):
    script = f"mount --bind {place}/root2 {yard} && echo mounted && cat"
    command = ["unshare", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        if not other.stdout.readline():
            pytest.skip("this user cannot have mounts of its own")
        file = write_source(place / "p.json", *table(f"/proc/{other.pid}/root{yard}/list.csv"))
        done = run(file, "--connect", serve_on_any_kernel("--root", yard).socket, check=False)
    assert OUTSIDE in error_line(done, 2)


def test_links_may_lead_from_root_to_root(place, yard, serve_on_any_kernel, run, digests):
    (place / "alias").symlink_to(yard)
    daemon = serve_on_any_kernel("--root", place / "alias", "--root", place / "root2/a")
    source, column = linked_in_folder(yard, "b", "a")
    file = write_source(place / "p.json", source | {"path": f"{place}/alias/images/a/.."}, column)
    assert digests(file, "--connect", daemon.socket) == digests(file)
    missing = write_source(file, *table(place / "alias/none.csv"))
    assert "No such file" in error_line(run(missing, "--connect", daemon.socket, check=False), 2)


def test_the_operators_own_code_stays_in_the_roots(bin_folder, place, yard, serve, run):
    daemon = serve("--root", yard, "--worker-program", bin_folder.parent / "tests/extended_worker")
    inside, outside = yard / "a.rec", place / "root2/list.csv"
    file = write_source(place / "own.json", {"type": "files", "paths": [inside, outside]}, "file")
    done = run(file, "--connect", daemon.socket, check=False)
    if "Landlock" in done.stderr:
        pytest.skip("the kernel has no Landlock, so such pipelines are refused")
    # This source gives no bytes for a file that it cannot open.
    assert json.loads(done.stdout)["crc32"]["x"] == zlib.crc32(inside.read_bytes())


def test_a_client_cannot_choose_the_program(place, serve, pipeline, run):
    program = place / "program"
    program.write_text(f"#!/bin/sh\ntouch {place}/ran\n")
    program.chmod(0o755)
    flags = ("--connect", serve().socket, "--worker-program", program)
    done = run(pipeline(), *flags, env={"STOKER_WORKER": str(program)})
    assert "worker_program is ignored" in done.stderr
    assert not (place / "ran").exists()


def test_those_who_break_the_protocol_are_dropped_and_the_rest_carry_on(
    serve, connect, pipeline, digests, open_message
):
    daemon, file = serve(), pipeline()
    request, hello = open_message(file), wire.hello()
    build = request[16 : 16 + struct.unpack_from("<Q", request, 8)[0]]
    bystander = connect(daemon, file, *ENDLESS)
    bystander.wait_for_more()
    strangers = {
        b"GET / HTTP/1.1\r\n\r\n": "there is no message of type",
        wire.hello(version=2): "version 1 of the protocol, and the client 2",
        wire.message(wire.HELLO, b"stoker"): "cut short",
        wire.message(wire.STATUS): "out of turn",
        hello + wire.ask(0, [0]): "out of turn",
        hello + struct.pack("<II", 65 << 20, wire.OPEN): "over the limit of 64.0 MiB",
        hello + wire.message(wire.OPEN, b"Stoker 0.0", b"", b"x"): "use one release for both",
        hello + wire.message(wire.OPEN, build, b"", b"\xff"): "the pipeline is malformed",
    }
    members = {
        wire.ask(0, [60]): "there is no sample 60 among 60",
        wire.ask(0, [-1]): "there is no sample -1",
        wire.message(wire.RETURN, 1, 0): "not on loan",
        wire.message(wire.SLACK, 0x7FF8 << 48): "not finite",
        struct.pack("<II", 1 << 20, wire.ASK): "over the limit",
        request: "out of turn",
    }
    for bad, words in (strangers | members).items():
        with wire.Wire.to(daemon.socket) as client:
            if bad in members:
                client.send(hello, request)
                client.until(wire.OPENED)
            client.send(bad)
            assert words in client.refusal()
            with pytest.raises(EOFError):
                client.receive()
    bystander.wait_for_more(10)
    seen = bystander.kill()
    assert seen == digests(file, *ENDLESS, "--batches", len(seen))


def test_the_silent_are_dropped_but_not_the_idle(serve, pipeline, open_message):
    daemon, request = serve(), open_message(pipeline())
    with (
        wire.Wire.to(daemon.socket) as idle,
        wire.Wire.to(daemon.socket) as mute,
        wire.Wire.to(daemon.socket) as halting,
    ):
        idle.send(wire.hello(), request)
        halting.send(wire.hello(), request, wire.ask(0, [0])[:-1])
        for client in (mute, halting):
            with pytest.raises(EOFError):
                client.until(wire.PONG)
        idle.send(wire.ask(0, [0]))
        assert idle.loan().payload_bytes > 32 * 32 * 3
        wait_for(lambda: daemon.status()["clients_dropped"] == 2)
