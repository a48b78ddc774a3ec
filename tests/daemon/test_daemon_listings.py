"""The daemon uses kept indexes, but its clients never need its cache."""

import json

from tests.data.listings import datasets
from tests.data.listings.test_mapped_index import write_records


def test_clients_get_all_of_a_stored_index(place, stoker, serve):
    write_records(place / "a.rec", 80_000)
    budget = {"batch_tokens": {"max": 20, "fields": ["json.n"]}}
    datasets.write_tar(place / "a.tar", [(f"{n}.json", b'{"n": %d}' % (n % 5)) for n in range(40)])
    serve()
    for source, column, keys in [
        ({"type": "recordio", "path": "a.rec"}, "image", {"batch_size": 100}),
        ({"type": "webdataset", "path": "a.tar"}, "json", budget),
    ]:
        file = place / "pipeline.json"
        spec = {"source": source, "fields": {column: {}}, "shuffle": True, **keys}
        file.write_text(json.dumps(spec))
        stoker("index", file)
        run = ["run", file, "--device", "cpu", "--digest", "--batches", 3]
        elsewhere = {"XDG_CACHE_HOME": str(place / "client")}
        served = stoker(*run, "--connect", place / "socket", env=elsewhere).stdout
        assert served == stoker(*run, "--workers", 1).stdout != ""
    assert not (place / "client").exists()
