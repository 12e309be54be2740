"""Credentials, profiles, regions, TLS and addressing, and errors that name their cause."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from support.extension import rows
from support.storage.minio import ACCESS_KEY, REGION, SECRET_KEY
from support.storage.proxy import Reply, complaint
from support.storage.requests import done, failure, question, readable, run, run_batch, sizes
from support.storage.server import BUCKET, free_port
from support.writing import refused

pytestmark = pytest.mark.buckets("s3")

KEYS = f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n"
PRINTED = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}


def redirect(hint, status=301, code="PermanentRedirect"):
    return Reply(status, f"<Error><Code>{code}</Code>{hint}</Error>".encode())


@pytest.fixture
def process(aws_directory):
    """Sets what credential_process prints, and returns a function that counts its runs."""
    runs, output = aws_directory / "runs", aws_directory / "output"
    runs.touch()
    command = f"printf x >> '{runs}' ; cat '{output}'"
    (aws_directory / "config").write_text(f"[default]\ncredential_process = {command}\n")

    def prints(**members):
        output.write_text(json.dumps(PRINTED | members))
        return lambda: len(runs.read_text())

    return prints


@pytest.mark.parametrize("operation", ["read", "stat", "list", "create"])
@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("AWS_ACCESS_KEY_ID", "stranger", "does not know the access key id"),
        ("AWS_SECRET_ACCESS_KEY", "s3cr3t-but-wrong", "secret access key is wrong"),
        ("AWS_SESSION_TOKEN", "s3cr3t-token", "session token is not valid"),
        ("AWS_REGION", "us-west-2", f"in the region {REGION}, not us-west-2"),
        ("AWS_SKIP_SIGNATURE", "true", "access denied to an unsigned request"),
    ],
)
def test_the_store_refuses_and_that_is_never_absence(env, place, operation, name, value, cause):
    env[name] = value
    message = failure(place, operation, "missing")
    assert cause in message and "s3cr3t" not in message


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("AWS_ALLOW_HTTP", "", "set AWS_ALLOW_HTTP=true"),
        ("AWS_ENDPOINT_URL", "http://me:s3cr3t@127.0.0.1:{port}", "must look like"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:{port}", "must look like"),
        ("AWS_SECRET_ACCESS_KEY", "", "must be given together"),
        ("AWS_SESSION_TOKEN", "s3cr3t\r\nx-other: 1", "control character"),
        ("AWS_REGION", "a:b", "not the name of a region"),
        ("AWS_USE_FIPS_ENDPOINT", "true", "cannot be combined with an endpoint"),
        ("AWS_USE_DUALSTACK_ENDPOINT", "true", "cannot be combined with an endpoint"),
        ("AWS_SERVER_SIDE_ENCRYPTION", "kms", "must be AES256, aws:kms"),
        ("AWS_SERVER_SIDE_ENCRYPTION", "sse-c", "to hold 32 bytes"),
        ("AWS_SSE_KMS_KEY_ID", "key", "needs AWS_SERVER_SIDE_ENCRYPTION=aws:kms"),
        ("AWS_SSE_CUSTOMER_KEY_BASE64", "s3cr3t", "needs AWS_SERVER_SIDE_ENCRYPTION=sse-c"),
        ("AWS_CHECKSUM_ALGORITHM", "md5", "must be sha256 or crc64nvme"),
        ("AWS_S3_EXPRESS", "true", "S3 Express"),
        ("AWS_PROXY_CA_CERTIFICATE", "pem", "not supported"),
        ("LANCE_SQLITE_S3_TIMEOUT", "0", "LANCE_SQLITE_S3_TIMEOUT must be a whole number"),
        ("AWS_MAX_ATTEMPTS", "0", "AWS_MAX_ATTEMPTS must be a whole number"),
    ],
)
def test_a_bad_setting_sends_nothing(proxy, env, place, name, value, cause):
    env[name] = value.format(port=proxy.port)
    message = failure(place)
    assert cause in message and "s3cr3t" not in message and not proxy.requests


@pytest.mark.parametrize("operation", ["read", "stat", "list", "create"])
def test_a_missing_bucket(operation):
    assert "the bucket does not exist" in failure("s3://no-such-bucket/t", operation)


@pytest.mark.parametrize(
    "reply, cause",
    [
        (Reply(404, b"<html>Not found</html>"), "does not answer as S3 does (HTTP 404)"),
        (Reply(403, bytes(1 << 20)), "access denied (HTTP 403)"),
        (complaint(400, "Odd", f"you sent {SECRET_KEY}"), "refused (HTTP 400 Odd)"),
        (complaint(400, "ExpiredToken"), "credentials have expired"),
        (complaint(301, "PermanentRedirect", x_amz_bucket_region="ap-south-1"), "ap-south-1"),
        (complaint(301, "PermanentRedirect"), "set AWS_REGION"),
        (complaint(400, "IllegalLocationConstraintException"), "set AWS_REGION"),
        (Reply(301), "set AWS_REGION"),
        (redirect("<Endpoint>b.s3.amazonaws.com</Endpoint>"), "another region; set AWS_REGION"),
    ],
)
def test_other_refusals(proxy, place, reply, cause):
    proxy.inject(reply)
    assert cause in failure(place)
    assert len(proxy.requests) == 1


def test_a_large_upload_that_is_refused_early_names_the_cause(env, place):
    env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    assert "secret access key is wrong" in failure(
        place, "write", "new", bytes(1 << 20), repeats=64
    )


@pytest.mark.parametrize(
    "fault", [complaint(409, "ConditionalRequestConflict"), complaint(400, "RequestTimeout")]
)
def test_refusals_that_pass(proxy, place, fault):
    waiting = proxy.inject(fault, fault, when=lambda request: request.path.endswith("/new"))
    done(place, "create", "new", b"ours")
    assert not waiting and (place / "new").read_bytes() == b"ours"


def test_the_names_that_only_lance_takes(env, aws_directory, stored):
    env["ACCESS_KEY_ID"] = ACCESS_KEY
    assert "no credentials were found" in failure(stored)
    env["secret_access_key"] = SECRET_KEY
    assert readable(stored)


def test_an_interrupt_ends_the_wait_for_a_process(db, aws_directory, place):
    (aws_directory / "config").write_text("[default]\ncredential_process = exec sleep 1000\n")
    threading.Timer(0.3, db.interrupt).start()
    with refused("interrupted"):
        rows(db, "SELECT * FROM lance_sstables(?) WHERE on_error = 'skip'", place)


def test_a_wrong_clock(proxy, stored):
    proxy.rule = lambda request: request.headers.update({"x-amz-date": "20200101T000000Z"})
    assert "clock is too far" in failure(stored)


def test_without_a_region_the_bucket_is_asked_once(proxy, env, stored):
    del env["AWS_REGION"]
    assert readable(stored) and readable(stored)
    assert len(proxy.requests) == 3
    env["AWS_REGION"] = "us-west-2"
    assert "not us-west-2" in failure(stored)


def test_a_default_region_is_only_where_to_ask_first(proxy, env, stored):
    del env["AWS_REGION"]
    env["AWS_DEFAULT_REGION"] = "us-west-2"
    assert readable(stored) and readable(stored)
    asked = [request.headers["authorization"].split("/")[2] for request in proxy.requests]
    assert asked == ["us-west-2", REGION, REGION]
    env["AWS_DEFAULT_REGION"] = "cn-north-1"  # of another partition
    assert "not cn-north-1" in failure(stored)


@pytest.mark.parametrize(
    "reply",
    [
        redirect(f"<Region>{REGION}</Region>"),
        redirect(f"<Region>{REGION}</Region>", 400, "IllegalLocationConstraintException"),
        redirect(f"<Endpoint>b.s3.{REGION}.amazonaws.com</Endpoint>"),
        redirect(f"<Endpoint>b.s3-{REGION}.amazonaws.com</Endpoint>"),
    ],
)
def test_the_region_is_taken_from_the_body_of_a_redirect(proxy, env, stored, reply):
    del env["AWS_REGION"]
    proxy.inject(reply)
    assert readable(stored) and len(proxy.requests) == 2


@pytest.mark.parametrize("url", ["http://me:s3cr3t#x@127.0.0.1:{}", "htp://me:s3cr3t@127.0.0.1:{}"])
def test_the_password_of_a_proxy_is_not_shown(proxy, env, place, url):
    env.update(http_proxy=url.format(free_port()), AWS_MAX_ATTEMPTS="1")
    message = failure(place)
    assert "cannot use the proxy" in message and "s3cr3t" not in message


def test_a_session_token(emulator, env, stored):
    issued = emulator.call(
        "POST", "", b"Action=AssumeRole&Version=2011-06-15", service="sts"
    ).decode()
    for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"):
        variable = "AWS" + re.sub("([A-Z])", r"_\1", name).upper()
        env[variable] = re.search(f"<{name}>(.*?)<", issued)[1]
    assert readable(stored)
    done(stored, "create", "new")


def test_anonymous_access(emulator, aws_directory, stored):
    assert "no credentials were found" in failure(stored)
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    policy = {
        "Version": "2012-10-17",
        "Statement": [statement | {"Resource": "arn:aws:s3:::open/*"}],
    }
    emulator.call("PUT", "open")
    emulator.call("PUT", "open", json.dumps(policy).encode(), "policy=")
    emulator.call("PUT", "open/object", b"0123456789")
    assert readable("s3://open")


def test_profiles(emulator, env, aws_directory, stored):
    (aws_directory / "config").write_text(
        "[default]\nregion = cn-north-1\n[work]\nregion = cn-north-1\n"
        f"[profile work] # ours\r\nREGION = {REGION} ; Ireland\r\n"
        "dynamodb =\n  region = cn-north-1\naws_secret_access_key = overridden\n"
        f"[profile role]\nrole_arn = arn:aws:iam::1:role/r\n{KEYS}"
    )
    (aws_directory / "credentials").write_text(f"; keys\n[default]\n{KEYS}\n[work]\n{KEYS}")
    del env["AWS_REGION"]
    assert "not cn-north-1" in failure(stored)
    env["AWS_PROFILE"] = "work"
    assert readable(stored)
    env["AWS_PROFILE"] = "role"
    assert "uses role_arn" in failure(stored)
    env["AWS_PROFILE"] = "other"
    assert "no profile 'other'" in failure(stored)
    env.update(AWS_PROFILE="work", AWS_ACCESS_KEY_ID="stranger", AWS_SECRET_ACCESS_KEY="wins")
    assert "does not know the access key id" in failure(stored)


def test_the_endpoint_of_a_services_section(emulator, proxy, env, aws_directory, stored):
    # The profile's own endpoint keeps a request that overlooks the section on loopback.
    own = f"endpoint_url = {emulator.endpoint}\n{KEYS}"
    (aws_directory / "config").write_text(
        f"[services private]\ns3 =\n  endpoint_url = {proxy.endpoint}\n"
        f"sts =\n  endpoint_url = {emulator.endpoint}\n"
        f"[services other]\ns3 =\n  endpoint_url = {emulator.endpoint}\n"
        f"[default]\nservices = private\n{own}[profile typo]\nservices = privat\n{own}"
    )
    env["AWS_ENDPOINT_URL"] = emulator.endpoint
    assert readable(stored) and not proxy.requests
    del env["AWS_ENDPOINT_URL"]
    assert readable(stored) and len(proxy.requests) == 1
    env["AWS_PROFILE"] = "typo"
    assert "services = privat, but the config file has no such section" in failure(stored)


def test_a_process_does_not_stand_in_for_a_role(process, aws_directory, stored):
    runs = process()
    (aws_directory / "credentials").write_text("[default]\nrole_arn = arn:aws:iam::1:role/r\n")
    assert "uses role_arn" in failure(stored) and runs() == 0
    (aws_directory / "credentials").write_text("[default]\nsso_session = work\n")
    assert readable(stored)


def test_a_failed_renewal_leaves_the_old_credentials(proxy, process, stored):
    runs = process()
    assert readable(stored)
    process(SessionToken="token\r\nx-smuggled: 1")

    def rule(request):
        if request.path.endswith("/expired"):
            return complaint(400, "ExpiredToken")
        return complaint(503, "SlowDown") if runs() == 1 or len(proxy.requests) <= 3 else None

    proxy.rule = rule
    expired, retried = run_batch(stored, [question("read", "expired"), question("read", "object")])
    assert "control character" in expired.message and retried.kind == "ok"
    assert not any("x-smuggled" in request.headers for request in proxy.requests)


def test_credential_process_runs_once_for_all_threads(env, process, stored):
    runs = process()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(readable, [stored] * 12))
    assert runs() == 1
    env["AWS_PROFILE"] = "default"
    assert readable(stored) and runs() == 2


def test_credentials_are_renewed_before_they_expire(process, stored):
    now = datetime.now(timezone(timedelta(hours=-7)))
    runs = process(Expiration=(now + timedelta(seconds=1)).isoformat())
    assert readable(stored)
    process(Expiration=(now + timedelta(hours=1)).isoformat())
    time.sleep(1)
    assert readable(stored) and readable(stored) and runs() == 2


def test_credentials_are_renewed_when_the_store_calls_them_expired(proxy, process, stored):
    runs = process()
    proxy.inject(complaint(400, "ExpiredToken"))
    assert readable(stored) and runs() == 2
    proxy.rule = lambda request: complaint(400, "ExpiredToken")
    assert "have expired" in failure(stored) and runs() == 3


@pytest.mark.parametrize(
    "command, cause",
    [
        ("echo s3cr3t; exit 3", "exit status 3"),
        ("echo s3cr3t", "not a JSON object"),
        ("""echo '{"Version": 1, "AccessKeyId": "s3cr3t"}'""", "lacks AccessKeyId or Secret"),
        (f"echo '{json.dumps(PRINTED | {'Expiration': 'soon'})}'", "not an ISO 8601 time"),
        ("exec yes s3cr3t", "over the limit"),
    ],
)
def test_a_failing_credential_process(aws_directory, place, command, cause):
    (aws_directory / "config").write_text(f"[default]\ncredential_process = {command}\n")
    message = failure(place)
    assert "credential_process" in message and cause in message and "s3cr3t" not in message


def test_opening_runs_and_sends_nothing(proxy, process, place):
    runs = process()
    assert run(place, "sync", "object").kind == "ok"
    assert runs() == 0 and not proxy.requests


@pytest.fixture
def tls_proxy(secure_proxy, env):
    del env["AWS_ALLOW_HTTP"]
    env["AWS_CA_BUNDLE"] = env.pop("SSL_CERT_FILE")
    return secure_proxy


def test_tls_is_verified(tls_proxy, env, stored):
    assert readable(stored)
    with_bundle = env.pop("AWS_CA_BUNDLE")
    assert "cannot verify the endpoint's certificate" in failure(stored)
    env.update(AWS_CA_BUNDLE=with_bundle, AWS_ENDPOINT_URL=tls_proxy.endpoint)  # not its name
    assert "cannot verify the endpoint's certificate" in failure(stored)
    assert len(tls_proxy.requests) == 1


# libcurl takes every name under .localhost for loopback without asking a resolver.
@pytest.mark.parametrize("style", ["variable", "profile"])
def test_virtual_hosted_addressing(tls_proxy, env, stored, tmp_path, style):
    host = f"{BUCKET}.localhost:{tls_proxy.port}"
    if style == "profile":
        (tmp_path / "config").write_text("[default]\ns3 =\n  addressing_style = virtual\n")
        env["AWS_CONFIG_FILE"] = str(tmp_path / "config")
    else:
        env["AWS_VIRTUAL_HOSTED_STYLE_REQUEST"] = "true"
    done(stored, "create", "a b", b"x")
    assert sizes(done(stored, "list", "")) == {".if-none-match": 0, "a b": 1, "object": 10}
    assert {request.headers["host"] for request in tls_proxy.requests} == {host}
    assert not any(request.path.startswith(f"/{BUCKET}") for request in tls_proxy.requests)


def test_a_bucket_named_like_the_endpoint_stays_in_the_host(proxy, env):
    env["AWS_ENDPOINT_URL"] = f"http://minio.localhost:{proxy.port}"
    env["AWS_VIRTUAL_HOSTED_STYLE_REQUEST"] = "true"
    proxy.inject(Reply(200))
    done(f"s3://minio/{BUCKET}", "read", "object")
    assert proxy.requests[0].headers["host"] == f"minio.minio.localhost:{proxy.port}"
