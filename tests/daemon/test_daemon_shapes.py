"""Clients of one daemon group and pad their own batches."""

from tests.cli import inputs
from tests.pipeline.pixels.runs import op


def test_clients_of_other_batch_and_world_sizes(place, serve, connect, digests, device):
    sizes = [(20 + 7 * n % 31, 20 + 11 * n % 29) for n in range(40)]
    files = {f"a/{n}.jpg": inputs.encode(inputs.noise(n, *s), "JPEG") for n, s in enumerate(sizes)}
    folder = inputs.write_files(place / "photos", files)
    cropped = [op("resize_to_batch_shape", interpolation="lanczos", crop="random")]
    padded = [op("random_flip"), op("normalize"), op("pad_image", multiple_of=8)]
    daemon = serve()
    clients = []
    for ops, groups in [(cropped, {"resolution": 32, "multiple_of": 8}), (padded, {})]:
        for size, shard in [(4, "0/1"), (3, "1/2")]:
            keys = {"batch_size": size, "batch_shapes": groups, "shuffle": True}
            file = place / f"{len(clients)}.json"
            inputs.write_pipeline(file, folder, [inputs.DECODE, *ops], **keys)
            client = connect(daemon, file, "--shard", shard, "--device", device)
            clients.append((client, digests(file, "--shard", shard)))
    for client, expected in clients:
        assert len(expected) > 6
        assert client.finish() == expected
