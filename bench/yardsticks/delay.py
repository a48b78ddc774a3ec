"""Relays connections to a server on loopback, and holds each request back for a time.

usage: delay.py SERVER_PORT SECONDS

It prints its own port. Answers pass through the kernel without being copied, so that the relay does
not lower the server's ceiling. Requests must have no body, and so fit in one read.
"""

import contextlib
import fcntl
import os
import resource
import socket
import sys
import threading
import time

PIPE_BYTES = 1 << 20


def relay_answers(server: socket.socket, client: socket.socket) -> None:
    reading, writing = os.pipe()
    with contextlib.suppress(OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with contextlib.suppress(OSError):
        while left := os.splice(server.fileno(), writing, PIPE_BYTES):
            while left:
                left -= os.splice(reading, client.fileno(), left)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
    os.close(reading)
    os.close(writing)


def relay(client: socket.socket, port: int, seconds: float) -> None:
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for each in client, server:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=relay_answers, args=(server, client), daemon=True)
        answers.start()
        with contextlib.suppress(OSError):
            while request := client.recv(1 << 16):
                time.sleep(seconds)
                server.sendall(request)
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
        answers.join()


def main(port: str, seconds: str) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            arguments = listener.accept()[0], int(port), float(seconds)
            threading.Thread(target=relay, args=arguments, daemon=True).start()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
