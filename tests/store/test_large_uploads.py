"""Files that go to an object store in parts."""

import os
from xml.etree import ElementTree

import pytest
from support.probe import probe
from support.storage.proxy import Reply, complaint, limit_attempts, lose_reply
from support.storage.requests import done, failure, question, run, run_batch
from support.storage.server import BUCKET

# No piece ends where a part does.
PIECE, REPEATS = os.urandom(1_000_003), 68


def upload(place):
    done(place, "write", "large", PIECE, repeats=REPEATS)
    assert (place / "large").read_bytes() == PIECE * REPEATS


def is_part(request):
    return "partNumber" in request.query or "blockid" in request.query


def completes(request):
    return (request.method == "POST" and "uploadId" in request.query) or request.query.get(
        "comp"
    ) == "blocklist"


def unfinished(emulator, place):
    page = ElementTree.fromstring(emulator.call("GET", BUCKET, query="uploads="))
    return [key.text for key in page.findall("{*}Upload/{*}Key") if key.text.startswith(place.key)]


@pytest.mark.buckets("gcs")
def test_a_large_file_in_one_request(place):
    upload(place)


@pytest.mark.buckets("s3", "azure")
def test_a_part_is_sent_again_alone_and_so_is_the_completion(proxy, place):
    faults = {is_part: [complaint(503, "SlowDown")], completes: [lose_reply]}

    def rule(request):
        for matches, waiting in faults.items():
            if matches(request) and waiting:
                fault = waiting.pop()
                return fault(request) if callable(fault) else fault

    proxy.rule = rule
    upload(place)
    sizes = sorted(len(request.body) for request in proxy.requests if is_part(request))
    assert len(sizes) == 5 + 1 and sizes[-1] == 16 << 20 and not any(faults.values())


@pytest.mark.buckets("s3")
@pytest.mark.parametrize("algorithm", ["sha256", "crc64nvme"])
def test_the_parts_carry_checksums_and_the_start_the_encryption(proxy, env, place, algorithm):
    env.update(AWS_CHECKSUM_ALGORITHM=algorithm, AWS_SERVER_SIDE_ENCRYPTION="AES256")
    upload(place)
    start, *parts, completion = proxy.requests
    assert start.headers["x-amz-server-side-encryption"] == "AES256"
    assert start.headers["x-amz-checksum-algorithm"] == algorithm.upper()
    for part in parts:
        assert part.headers[f"x-amz-checksum-{algorithm}"].encode() in completion.body
        assert "x-amz-server-side-encryption" not in part.headers


@pytest.mark.buckets("s3")
@pytest.mark.parametrize(
    "step, reply, cause",
    [
        (is_part, complaint(403, "AccessDenied"), "access denied"),
        (
            completes,
            Reply(200, b"  " + complaint(200, "InternalError").body),
            "HTTP 200 InternalError",
        ),
        (completes, complaint(404, "NoSuchUpload"), "NoSuchUpload"),
    ],
)
def test_a_failed_upload_is_aborted(emulator, proxy, env, place, step, reply, cause):
    limit_attempts(env, 2)
    seen = []

    def rule(request):
        if request.method == "DELETE":
            seen.extend(unfinished(emulator, place))
        return reply if step(request) else None

    proxy.rule = rule
    assert cause in failure(place, "write", "large", PIECE, repeats=REPEATS)
    assert seen and not unfinished(emulator, place) and not place.exists()


@pytest.mark.buckets("s3")
def test_an_interrupted_upload_is_aborted(emulator, proxy, place):
    def rule(request):
        if is_part(request):
            probe().probe_interrupt_requests()
            return proxy.stall(request)

    proxy.rule = rule
    assert "interrupted" in run(place, "write", "large", PIECE, repeats=REPEATS).message
    assert any(request.method == "DELETE" for request in proxy.requests)
    assert not unfinished(emulator, place)


@pytest.mark.buckets("s3")
def test_a_failed_upload_leaves_the_rest_of_its_batch_alone(proxy, place):
    proxy.rule = lambda request: Reply(403) if "uploads" in request.query else None
    batch = [question("write", "large", PIECE, repeats=REPEATS), question("write", "small", b"x")]
    assert [outcome.kind for outcome in run_batch(place, batch)] == ["failed", "ok"]


@pytest.mark.buckets("s3")
def test_parts_that_remain_are_reported(proxy, place):
    proxy.rule = lambda request: None if "uploads" in request.query else Reply(403)
    assert "its parts remain" in failure(place, "write", "large", PIECE, repeats=REPEATS)


@pytest.mark.buckets("s3", "azure")
def test_a_create_is_one_request_and_so_has_a_limit(place):
    assert "over the limit" in failure(
        place, "create", "huge", bytes(1 << 20), repeats=5 * 1024 + 1
    )
