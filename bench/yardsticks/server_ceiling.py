"""What a server can send: many connections that only download its objects, in large ranges.

usage: server_ceiling.py SAMPLES SIZE:URL...

The objects hold SAMPLES in all. It tries several numbers of connections, and reports the best.
"""

import http.client
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from urllib.parse import urlsplit

RANGE_BYTES = 8 << 20
CONNECTIONS_A_PROCESS = (2, 4, 8)

Range = tuple[str, int, int]
"""A URL, an offset and a size."""


def download(ranges: list[Range]) -> None:
    if not ranges:
        return
    buffer = memoryview(bytearray(RANGE_BYTES))
    connection = http.client.HTTPConnection(urlsplit(ranges[0][0]).netloc)
    for url, offset, size in ranges:
        parts = urlsplit(url)
        wanted = {"Range": f"bytes={offset}-{offset + size - 1}"}
        connection.request("GET", f"{parts.path}?{parts.query}", headers=wanted)
        answer = connection.getresponse()
        if answer.status != 206 or answer.readinto(buffer[:size]) != size:
            raise OSError(f"{parts.path}: status {answer.status}, or a short answer")
    connection.close()


def download_on_threads(ranges: list[Range], count: int) -> None:
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(download, (ranges[each::count] for each in range(count))))


def main(samples: str, *objects: str) -> None:
    sizes = {url: int(size) for size, url in (each.split(":", 1) for each in objects)}
    ranges = [
        (url, offset, min(RANGE_BYTES, size - offset))
        for url, size in sizes.items()
        for offset in range(0, size, RANGE_BYTES)
    ]
    cores = len(os.sched_getaffinity(0))
    shares = [ranges[each::cores] for each in range(cores)]
    passes = []
    with ProcessPoolExecutor(cores) as processes:
        for count in CONNECTIONS_A_PROCESS:
            start = time.perf_counter()
            list(processes.map(download_on_threads, shares, [count] * cores))
            passes.append((time.perf_counter() - start, count * cores))
    seconds, connections = min(passes)
    note = f"{sum(sizes.values()) / seconds / 1e6:,.0f} MB/s on {connections} connections"
    print(json.dumps({"samples_per_second": int(samples) / seconds, "note": note}))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
