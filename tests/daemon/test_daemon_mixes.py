"""Clients that share samples each mix their own batches."""

from tests.cli import inputs
from tests.pipeline.pixels.runs import op

OPS = [inputs.DECODE, op("random_resized_crop", size=24), op("trivial_augment"), op("normalize")]
MIXES = [op("one_of", ops=[op("mixup"), op("cutmix")])]


def test_clients_of_other_batch_and_world_sizes(place, images, serve, connect, digests, device):
    daemon = serve()
    clients = []
    for size, shard, mixes in [(8, "0/1", MIXES), (7, "1/2", MIXES), (8, "0/1", [])]:
        keys = {"batch_size": size, "last_batch": "pad", "batch_ops": mixes, "shuffle": True}
        file = inputs.write_pipeline(place / f"{len(clients)}.json", images, OPS, **keys)
        expected = digests(file, "--shard", shard)
        assert len(expected) > 4
        clients.append((file, ["--shard", shard, "--device", device], expected))
    running = [(connect(daemon, file, *flags), expected) for file, flags, expected in clients]
    for client, expected in running:
        assert client.finish() == expected
