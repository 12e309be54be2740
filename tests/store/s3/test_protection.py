"""Encryption, checksums and requester pays: we send what Lance sends, and MinIO agrees."""

import base64
import hashlib

import lance
import pytest
from support.oracle import create_table, lance_ids
from support.storage.minio import KMS_KEY
from support.storage.proxy import Reply, complaint
from support.storage.requests import done, failure
from support.writing import flush, insert_ids, open_memtable

pytestmark = pytest.mark.buckets("s3")
CUSTOMER_KEY = base64.b64encode(b"s3cr3t key of thirty-two bytes..").decode()
SETTINGS = [
    {"AWS_SERVER_SIDE_ENCRYPTION": "AES256", "AWS_CHECKSUM_ALGORITHM": "sha256"},
    {
        "AWS_SERVER_SIDE_ENCRYPTION": "aws:kms",
        "AWS_SSE_KMS_KEY_ID": KMS_KEY,
        "AWS_SSE_BUCKET_KEY_ENABLED": "true",
    },
    {"CHECKSUM_ALGORITHM": "CRC64NVME", "AWS_REQUEST_PAYER": "true"},
    {"AWS_REQUEST_PAYER": "requester"},
]
STARTS = ("x-amz-server-side-encryption", "x-amz-checksum", "x-amz-request-payer")


def protection(request):
    return {name: value for name, value in request.headers.items() if name.startswith(STARTS)}


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_same_bytes_go_with_the_same_headers(proxy, env, place, settings):
    env.update(settings)
    table = create_table(place / "t.lance", base=[(1, "a", 1.0)])
    lance.dataset(table).to_table()
    upload = next(r for r in proxy.requests if r.method == "PUT" and "/data/" in r.path)
    read = next(r for r in proxy.requests if r.method == "GET" and "/data/" in r.path)
    assert protection(upload)
    for operation, theirs in [("write", upload), ("create", upload), ("read", read)]:
        done(place, operation, "new" if operation == "create" else "copy", upload.body)
        assert protection(proxy.requests[-1]) == protection(theirs)


def test_every_object_of_a_flush_has_the_chosen_key(proxy, env, table):
    env.update(SETTINGS[1])
    proxy.requests.clear()
    writer = open_memtable(table)
    insert_ids(writer, 1)
    flush(writer)
    keys = [
        r.headers["x-amz-server-side-encryption-aws-kms-key-id"]
        for r in proxy.requests
        if r.uploads
    ]
    assert len(keys) > 5 and set(keys) == {KMS_KEY} and lance_ids(table) == [1]
    env["AWS_SSE_KMS_KEY_ID"] = "another"
    failure(table, "write", "new")


@pytest.mark.parametrize(
    "name, value",
    [
        ("AWS_CHECKSUM_ALGORITHM", "sha256"),
        ("AWS_CHECKSUM_ALGORITHM", "crc64nvme"),
        ("AWS_UNSIGNED_PAYLOAD", "false"),
    ],
)
def test_bytes_that_change_on_the_way_are_refused(proxy, env, place, name, value):
    env[name] = value
    done(place, "write", "sound", b"content of some length")
    proxy.rule = lambda request: setattr(request, "body", request.body.upper())
    failure(place, "write", "damaged", b"content of some length")
    assert not (place / "damaged").exists()


def test_a_key_of_the_customer_s(proxy, env, place):
    """MinIO takes such a key only over TLS, so the proxy answers in its place."""
    env.update(AWS_SERVER_SIDE_ENCRYPTION="sse-c", AWS_SSE_CUSTOMER_KEY_BASE64=CUSTOMER_KEY)
    proxy.rule = lambda request: Reply(200)
    for operation in ("write", "read", "stat"):
        done(place, operation, "object")
    digest = base64.b64encode(hashlib.md5(base64.b64decode(CUSTOMER_KEY)).digest()).decode()
    values = {"algorithm": "AES256", "key": CUSTOMER_KEY, "key-md5": digest}
    expected = {f"x-amz-server-side-encryption-customer-{k}": v for k, v in values.items()}
    assert list(map(protection, proxy.requests)) == [expected] * 3
    proxy.rule = lambda request: complaint(400, "InvalidArgument", CUSTOMER_KEY)
    assert CUSTOMER_KEY not in failure(place)
