"""What only Python does with URLs."""

import pytest

from tests.data.storage import every_source
from tests.python.package import st


@pytest.fixture
def shards(s3, minio, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    folder = every_source.write_tars(tmp_path / "tars", 2, 6)
    return st.WebDataset(f"s3://{minio.bucket(folder)}/*.tar")


def labels_of(source, **options):
    pipeline = st.Pipeline(source).field("cls", st.ParseInt()).batch(5)
    with st.Loader(pipeline, device="cpu", **options) as loader:
        return [label for batch in loader.epoch(0) for label in batch.to_host("cls").tolist()]


def test_keys_from_botocore(shards, s3, minio, tmp_path, monkeypatch):
    """Stoker itself knows no roles. botocore gets this one from MinIO."""
    pytest.importorskip("botocore")
    keys = minio.environment()
    (tmp_path / "config").write_text(
        "[default]\nrole_arn = arn:minio:iam:::role/any\nsource_profile = keys\n"
        "region = us-east-1\n"
        f"[profile keys]\naws_access_key_id = {keys['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key = {keys['AWS_SECRET_ACCESS_KEY']}\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert labels_of(shards, workers=1) == [0, 1, 2] * 4
    assert "x-amz-security-token" in s3.requests[-1].headers


def is_first(sample):
    return sample["cls"] == b"0"


def test_looking_at_samples_and_python_functions(shards):
    assert (len(shards), shards[4]["png"]) == (12, every_source.picture(4))
    assert labels_of(st.Filter(shards, is_first), workers=1) == [0] * 4


def test_a_repr_has_no_secrets():
    source = st.WebDataset("https://user:sesame@127.0.0.1/a.tar?key=sesame")
    for shown in repr(source), repr(st.Pipeline(source).field("cls")):
        assert "'https://127.0.0.1/a.tar'" in shown
    for start in "https://user:ses/ame?@", "s3://key:ses/ame@":
        assert "ame" not in repr(st.WebDataset(f"{start}127.0.0.1/a.tar"))
    assert "http://127.0.0.1:80/a@b" in repr(st.WebDataset("http://127.0.0.1:80/a@b"))
