"""An HTTP proxy in front of one local server, which adds latency and faults, and counts bytes.

python -m tests.support.proxy SERVER_PORT [SECONDS_OF_LATENCY] prints its port and serves.
"""

import contextlib
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO, Literal


@dataclass
class Request:
    """Changes to it are passed on to the server."""

    method: str
    target: str
    headers: dict[str, str]
    """The names are in lower case."""
    body: bytes = b""

    @property
    def is_hedge(self) -> bool:
        """A busy machine makes these at any time, so a count of requests must leave them out."""
        return "x-stoker-hedge" in self.headers


@dataclass
class Answer:
    """What the proxy says in the server's place."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


# A reset and a stall come before the answer, and the others halfway through its body.
Fault = Answer | Literal["reset", "stall", "short", "stall_in_body"] | None


def s3_error(status: int, code: str) -> Answer:
    return Answer(status, f"<Error><Code>{code}</Code></Error>".encode())


def _read_head(stream: BinaryIO) -> tuple[str, dict[str, str]]:
    first = stream.readline().decode("latin-1").strip()
    if not first:
        raise ConnectionError
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return first, headers


def _head(first: str, headers: dict[str, str]) -> bytes:
    lines = [first, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1")


def _read_chunks(stream: BinaryIO) -> bytes:
    chunks = []
    while size := int(stream.readline(), 16):
        chunks.append(stream.read(size + 2)[:-2])
    stream.readline()
    return b"".join(chunks)


class Proxy:
    """`fault` is asked about each request, one at a time. Then `hold` may keep it waiting, while
    others go on. `edit` may change an answer's headers."""

    def __init__(self, server_port: int, latency: float = 0, host: str = "127.0.0.1") -> None:
        self.fault: Callable[[Request], Fault] = lambda _: None
        self.hold: Callable[[Request], object] = lambda _: time.sleep(latency)
        self.edit: Callable[[dict[str, str]], object] = lambda _: None
        self.requests: list[Request] = []
        self.sent_bytes = 0
        self._server_port = server_port
        self._lock = threading.Lock()
        self._listener = socket.create_server((host, 0), backlog=4096)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://{host}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def ranges(self) -> list[int]:
        """The size of each range that was asked for, hedges aside."""
        headers = [each.headers.get("range") for each in self.requests if not each.is_hedge]
        ends = [header.removeprefix("bytes=").split("-") for header in headers if header]
        return [int(last) - int(first) + 1 for first, last in ends]

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(client)
            server = stack.enter_context(socket.create_connection(("127.0.0.1", self._server_port)))
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            asked = stack.enter_context(client.makefile("rb"))
            answered = stack.enter_context(server.makefile("rb"))
            while self._exchange(client, asked, server, answered):
                pass

    def _exchange(
        self, client: socket.socket, asked: BinaryIO, server: socket.socket, answered: BinaryIO
    ) -> bool:
        """Returns whether the connection goes on."""
        first, headers = _read_head(asked)
        method, target, _ = first.split(" ")
        request = Request(
            method, target, headers, asked.read(int(headers.get("content-length", 0)))
        )
        fault = self._admit(request)
        if fault == "reset":
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        if isinstance(fault, Answer):
            headers = {"content-length": str(len(fault.body))} | fault.headers
            client.sendall(_head(f"HTTP/1.1 {fault.status} Fault", headers) + fault.body)
            return True
        goes_on = False
        if fault != "stall":
            server.sendall(_head(f"{method} {request.target} HTTP/1.1", headers) + request.body)
            goes_on = self._relay(answered, client, whole=fault is None)
        if fault in ("stall", "stall_in_body"):
            client.recv(1)  # Until the client gives up.
        return goes_on

    def _admit(self, request: Request) -> Fault:
        with self._lock:
            self.requests.append(request)
            fault = self.fault(request)
        self.hold(request)
        return fault

    def _relay(self, answered: BinaryIO, client: socket.socket, whole: bool) -> bool:
        first, headers = _read_head(answered)
        body = _read_chunks(answered) if headers.pop("transfer-encoding", None) else None
        left = size = int(headers.setdefault("content-length", str(len(body or b""))))
        self.edit(headers)
        client.sendall(_head(first, headers))
        if not whole:
            left = size = size // 2
        if body is not None:
            client.sendall(body[:size])
            left = 0
        while left and (part := answered.read1(min(left, 1 << 20))):  # type: ignore[attr-defined]
            client.sendall(part)
            left -= len(part)
        with self._lock:
            self.sent_bytes += size
        return whole and not left and headers.get("connection") != "close"


if __name__ == "__main__":
    with Proxy(int(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0) as proxy:
        print(proxy.port, flush=True)
        threading.Event().wait()
