import pytest

from goldtrace_curation.manifest import Manifest, read_manifest
from goldtrace_schemas.errors import GoldtraceError


def test_a_manifest_carries_its_format():
    body = Manifest().model_dump_json().encode()
    assert body.startswith(b'{"format":2,')
    assert read_manifest(body, "leads@1") == Manifest()


@pytest.mark.parametrize("body", [b'{"format": 3}', b'{"format": 3, "shards": []}'])
def test_a_newer_manifest_is_refused(body):
    with pytest.raises(GoldtraceError, match=r"leads@3 has format 3.*Upgrade Goldtrace"):
        read_manifest(body, "leads@3")


@pytest.mark.parametrize("body", [b'{"format": 1, "entr', b"[]", b"\xff", b'{"entries": 1}'])
def test_a_damaged_manifest_is_named(body):
    with pytest.raises(GoldtraceError, match="leads@3 is damaged"):
        read_manifest(body, "leads@3")
