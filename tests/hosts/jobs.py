"""Training jobs that read from MinIO, and can reach nothing else.

usage: unshare --user --map-root-user --net python -m tests.hosts.jobs torchrun|ray DATA FOLDER

Each trains on two ranks, stops, and goes on with three. They leave their traces in FOLDER.
"""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from tests.support import servers
from tests.support.proxy import Proxy

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
FIRST_HOST, SECOND_HOST = "10.77.0.1", "10.77.0.2"
TRAINING = ["--epochs", "2", "--batch-size", "2", "--block", "4", "--window", "6"]


def ip(command, prefix=()):
    subprocess.run([*prefix, "ip", *command.split()], check=True)


@contextlib.contextmanager
def second_host():
    """Makes another network namespace, wired to this one. Yields what runs a command in it."""
    command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        there = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        ip(f"link add wire type veth peer name wire netns {holder.pid}")
        for prefix, address in [((), FIRST_HOST), (there, SECOND_HOST)]:
            ip(f"address add {address}/24 dev wire", prefix)
            ip("link set wire up", prefix)
            ip("link set lo up", prefix)
        yield there


def under_torchrun(minio, bucket, folder, there):
    example = [EXAMPLES / "train_torch.py", bucket, *TRAINING, "--size", "16", "--device", "cpu"]
    example += ["--checkpoint", folder / "checkpoint.pt"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr", FIRST_HOST]

    def start(host, prefix, proxy, flags, arguments):
        variables = minio.environment(proxy.url) | {"GLOO_SOCKET_IFNAME": "wire"}
        variables["STOKER_CACHE_DIR"] = str(folder / f"cache{host}")
        command = [*prefix, *torchrun, *flags.split(), *example, *arguments]
        return subprocess.Popen(command, env=os.environ | variables)

    with Proxy(minio.port, host=FIRST_HOST) as near, Proxy(minio.port, host=FIRST_HOST) as far:
        first = ["--steps", "7", "--trace", folder / "two"]
        hosts = [
            start(0, (), near, "--nnodes 2 --node-rank 0", first),
            start(1, there, far, "--nnodes 2 --node-rank 1", first),
        ]
        assert [host.wait() for host in hosts] == [0, 0]
        assert near.sent_bytes > 0 < far.sent_bytes
        flags = "--nproc-per-node 3 --master-port 29501"
        assert start(0, (), near, flags, ["--trace", folder / "three"]).wait() == 0


def under_ray(minio, bucket, folder, _there):
    os.environ.update(minio.environment(), STOKER_CACHE_DIR=str(folder), GLOO_SOCKET_IFNAME="lo")
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_TRAIN_V2_ENABLED="1")
    os.environ["RAY_raylet_start_wait_time_s"] = "300"  # noqa: SIM112
    import ray

    cluster = ray.init(num_cpus=4, num_gpus=0, include_dashboard=False, object_store_memory=10**8)
    example = [sys.executable, EXAMPLES / "train_ray.py", f"{bucket}/*.tar", *TRAINING]
    example += ["--storage", folder / "runs"]
    variables = os.environ | {"RAY_ADDRESS": cluster.address_info["address"]}
    try:
        for flags in [
            ["--ranks", "2", "--steps", "7", "--trace", folder / "two"],
            ["--ranks", "3", "--trace", folder / "three"],
        ]:
            subprocess.run([*example, *flags], env=variables, check=True)
    finally:
        ray.shutdown()


def main(launcher, data, folder):
    assert Path("/proc/net/route").read_text().splitlines()[1:] == [], "this is not isolated"
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            del os.environ[name]
    job = {"torchrun": under_torchrun, "ray": under_ray}[launcher]
    with (
        second_host() as there,
        servers.Minio.running(servers.find_program("minio"), Path(folder)) as minio,
    ):
        job(minio, f"s3://{minio.bucket(Path(data))}", Path(folder), there)


if __name__ == "__main__":
    main(*sys.argv[1:])
