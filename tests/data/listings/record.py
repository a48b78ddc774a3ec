"""Records the listings that this build stores, for the test that later releases open them.

usage: python -m tests.data.listings.record STOKER OUTPUT.json
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from tests.data.listings import datasets


def listings_of(stoker, kind, folder):
    source, *columns = datasets.write(folder / "data", kind)
    file = folder / "pipeline.json"
    fields = {f"f{i}": {"from": column} for i, column in enumerate(columns)}
    file.write_text(json.dumps({"source": source, "fields": fields}))
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
    subprocess.run([stoker, "index", file], check=True, env=environment)
    return {
        path.name: base64.b64encode(zlib.compress(path.read_bytes(), 9)).decode()
        for path in sorted((folder / "data/.stoker").iterdir())
    }


if __name__ == "__main__":
    recorded = {}
    for kind in datasets.FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            recorded[kind] = listings_of(sys.argv[1], kind, Path(folder))
    Path(sys.argv[2]).write_text(json.dumps(recorded, indent=1) + "\n")
