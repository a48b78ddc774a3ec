"""Boxes and masks come through the daemon as they do from a loader's own workers."""

import json

from tests.pipeline.ops.scenes import fields_for, scene, write_scenes
from tests.pipeline.pixels.runs import op


def test_ssds_recipe_for_clients_of_two_batch_sizes(place, serve, connect, digests, device):
    source = write_scenes(place, [scene(number) for number in range(12)])
    names = ["random_photometric_distort", "random_zoom_out", "random_iou_crop", "random_flip"]
    fields = fields_for([*map(op, names), op("resize", size=[30, 30])])
    daemon = serve()
    clients = []
    for size in (3, 5):
        file = place / f"{size}.json"
        keys = {"source": source, "fields": fields, "batch_size": size, "shuffle": True}
        file.write_text(json.dumps(keys))
        clients.append((connect(daemon, file, "--device", device), digests(file)))
    for client, expected in clients:
        assert len(expected) > 2
        assert client.finish() == expected
