"""A client written from docs/daemon-protocol.md, which can also get it wrong."""

import collections
import os
import socket
import struct
import threading

HELLO, OPEN, ASK, CANCEL, RETURN, SLACK, PING, STATUS = range(8)
REFUSAL, RING, OPENED, LOAN, LOST, PONG, REPORT = range(7)

Loan = collections.namedtuple("Loan", "id ring position payload_bytes")


def message(kind, *members):
    body = b"".join(
        struct.pack("<Q", len(m)) + m if isinstance(m, bytes) else struct.pack("<Q", m)
        for m in members
    )
    return struct.pack("<II", len(body), kind) + body


def hello(version=1):
    return message(HELLO, b"stoker", version)


def ask(batch_id, samples, epoch=0):
    rows = b"".join(struct.pack("<qqqII", s, epoch, s, row, 0) for row, s in enumerate(samples))
    return struct.pack("<IIQQQ", 24 + len(rows), ASK, batch_id, 0, len(samples)) + rows


class Wire:
    def __init__(self, connection):
        self.socket, self.descriptors = connection, []
        self.socket.settimeout(30)

    @classmethod
    def to(cls, path):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(path))
        return cls(connection)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def _take(self, size):
        data = b""
        while len(data) < size:
            try:
                more, descriptors, _, _ = socket.recv_fds(self.socket, size - len(data), 1)
            except ConnectionResetError:
                raise EOFError from None
            if not more:
                raise EOFError
            data += more
            self.descriptors += descriptors
        return data

    def receive(self):
        size, kind = struct.unpack("<II", self._take(8))
        return kind, self._take(size)

    def until(self, wanted):
        while (received := self.receive())[0] != wanted:
            assert received[0] != REFUSAL, received
        return received[1]

    def loan(self):
        return Loan(*struct.unpack_from("<4Q", self.until(LOAN)))

    def refusal(self):
        return self.until(REFUSAL)[16:].decode()


def overhear_open(path, run_client):
    """The Open message of a real client, from a stand-in for the daemon that then refuses it."""
    with socket.create_server(str(path), family=socket.AF_UNIX) as server:
        server.settimeout(30)
        client = threading.Thread(target=run_client)
        client.start()
        with Wire(server.accept()[0]) as wire:
            assert wire.receive()[0] == HELLO
            kind, body = wire.receive()
            wire.send(message(REFUSAL, 0, b"heard"))
            client.join()
    path.unlink()
    return struct.pack("<II", len(body), kind) + body
