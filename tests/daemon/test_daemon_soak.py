"""32 clients come, go, stop and die at random, while workers and the daemon are killed too.

STOKER_SOAK_SECONDS makes it longer.
"""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import time

from tests.cli.processes import wait_for

CLIENTS = 32
SECONDS = float(os.environ.get("STOKER_SOAK_SECONDS", "10"))
PIPE_BYTES = 4096


class Trainer:
    """A client whose loop is only as fast as the test reads its digests."""

    def __init__(self, client, expected):
        self.client, self.expected, self.text = client, expected, b""
        os.set_blocking(client.process.stdout.fileno(), False)

    def read(self, size):
        """Returns the number of batches that it has checked."""
        with contextlib.suppress(BlockingIOError):
            self.text += os.read(self.client.process.stdout.fileno(), size)
        *lines, self.text = self.text.split(b"\n")
        assert [line.decode() for line in lines] == self.expected[: len(lines)]
        self.expected = self.expected[len(lines) :]
        return len(lines)

    def has_finished(self):
        if self.client.process.poll() is None:
            return False
        self.read(PIPE_BYTES)
        assert (self.client.process.returncode, self.expected) == (0, []), (
            self.client.err.read_text()
        )
        self.client.kill()
        return True


class Soak:
    def __init__(self, daemon, connect, runs, devices):
        self.daemon, self.connect, self.runs, self.devices = daemon, connect, runs, devices
        self.random = random.Random(1)
        self.trainers, self.stopped = [], []
        self.counts = dict.fromkeys(["batches", "finished", "killed", "stopped", "workers"], 0)

    def add_trainer(self):
        file, flags, expected = self.random.choice(self.runs)
        batches = self.random.randrange(20, len(expected))
        flags = [*flags, "--batches", batches, "--device", self.random.choice(self.devices)]
        client = self.connect(
            self.daemon, file, *flags, stdout=subprocess.PIPE, pipesize=PIPE_BYTES
        )
        self.trainers.append(Trainer(client, expected[:batches]))

    def step(self):
        for trainer in self.trainers:
            self.counts["batches"] += trainer.read(self.random.choice([0, 100, 300]))
        going = [trainer for trainer in self.trainers if not trainer.has_finished()]
        self.counts["finished"] += len(self.trainers) - len(going)
        self.trainers = going
        time.sleep(0.05)

    def upset(self):
        trainer, dice = self.random.choice(self.trainers), self.random.random()
        if dice < 0.1:
            trainer.client.kill()
            self.trainers.remove(trainer)
            self.counts["killed"] += 1
        elif dice < 0.4:
            trainer.client.process.send_signal(signal.SIGSTOP)
            self.stopped.append(trainer)
            self.counts["stopped"] += 1
        elif dice < 0.47 and (workers := self.daemon.workers()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.random.choice(workers), signal.SIGKILL)
            self.counts["workers"] += 1
        self.wake(leaving=5)

    def wake(self, leaving):
        while len(self.stopped) > leaving:
            self.stopped.pop(0).client.process.send_signal(signal.SIGCONT)

    def has_tried_everything(self):
        return all(self.counts[upset] for upset in ("killed", "stopped", "workers"))

    def churn(self, seconds):
        """Returns the daemon's private memory at each step."""
        memory, deadline = [], time.monotonic() + seconds
        while time.monotonic() < deadline or len(memory) < 8 or not self.has_tried_everything():
            while len(self.trainers) < CLIENTS:
                self.add_trainer()
            self.upset()
            self.step()
            memory.append(self.daemon.private_bytes())
        return memory

    def drain(self):
        self.wake(leaving=0)

        def all_finished():
            for trainer in self.trainers:
                self.counts["batches"] += trainer.read(PIPE_BYTES)
            self.step()
            return not self.trainers

        wait_for(all_finished, 180)
        wait_for(lambda: self.daemon.status()["clients"] == 0)


def test_soak(serve, connect, pipeline, run, device, bin_folder):
    daemon = serve("--memory", "2MiB")
    runs = [(pipeline(), []), (pipeline(batch_size=4), []), (pipeline(size=48, seed=1), [])]
    runs += [(pipeline(), ["--shard", f"{rank}/2"]) for rank in range(2)]
    runs = [(file, ["--epochs", 999, *flags]) for file, flags in runs]
    runs = [(*each, run(each[0], *each[1], "--batches", 120).stdout.splitlines()) for each in runs]
    soak = Soak(daemon, connect, runs, ["cpu", "cpu", device])

    for _ in range(max(2, int(SECONDS / 10))):
        soak.churn(min(SECONDS / 5, 3))
        daemon.end(signal.SIGKILL)
        daemon.start()
    # The last daemon lives long enough to show a leak.
    memory = soak.churn(SECONDS * 0.6)
    soak.drain()
    status = daemon.status()
    assert len(status["pipelines"]) == 2
    descriptors = wait_for(lambda: len(daemon.workers()) == 4 and daemon.descriptors())

    fresh = serve("--memory", "2MiB", socket="fresh")
    idle = fresh.descriptors()
    for file, _, _ in runs[1:3]:
        run(file, "--connect", fresh.socket)
    wait_for(lambda: daemon.descriptors() == fresh.descriptors() > idle)

    quarter = len(memory) // 4
    early, late = (
        statistics.median(memory[quarter : 2 * quarter]),
        statistics.median(memory[-quarter:]),
    )
    print(
        soak.counts, f"memory {early:.0f} then {late:.0f} bytes, {descriptors} descriptors", status
    )
    assert min(soak.counts.values()) > 0
    # AddressSanitizer keeps freed memory for a while.
    if b"__asan_init" not in (bin_folder / "stokerd").read_bytes():
        assert late < early + (1 << 20)
