"""Web identity, containers, roles and instances, each against a stand-in on loopback."""

import hashlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from support.storage.minio import REGION, signature
from support.storage.proxy import Reply, complaint, json_reply, limit_attempts
from support.storage.requests import done, failure, readable

pytestmark = pytest.mark.buckets("s3")
ROLE = "arn:aws:iam::1:role/reader"
OTHER_KEYS = "aws_access_key_id = other\naws_secret_access_key = other-s3cr3t\n"


class Aws:
    """Answers as STS, a container's agent and an instance do, with credentials that MinIO takes."""

    def __init__(self, emulator):
        xml = emulator.call("POST", "", b"Action=AssumeRole&Version=2011-06-15", service="sts")
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
        self.issued = {name: re.search(f"<{name}>(.*?)<", xml.decode())[1] for name in names}
        self.lifetime = 3600

    def __call__(self, request):
        end = datetime.now(timezone.utc) + timedelta(seconds=self.lifetime)
        issued = self.issued | {"Expiration": end.isoformat()}
        if request.method == "POST":
            action = request.form["Action"]
            members = "".join(f"<{name}>{value}</{name}>" for name, value in issued.items())
            result = f"<{action}Result><Credentials>{members}</Credentials></{action}Result>"
            return Reply(200, f"<{action}Response>{result}</{action}Response>".encode())
        if request.path == "/latest/api/token":
            asked = (
                request.method == "PUT"
                and "x-aws-ec2-metadata-token-ttl-seconds" in request.headers
            )
            return Reply(200, b"session") if asked else Reply(400)
        if (
            request.path.startswith("/latest/")
            and request.headers.get("x-aws-ec2-metadata-token") != "session"
        ):
            return Reply(401)
        if request.path == "/latest/meta-data/iam/security-credentials/":
            return Reply(200, b"the-role\n")
        return json_reply(Token=issued.pop("SessionToken"), **issued)


@pytest.fixture(autouse=True)
def aws(emulator, issuer, env, aws_directory):
    issuer.rule = Aws(emulator)
    env.update(
        AWS_ENDPOINT_URL_STS=issuer.endpoint, AWS_EC2_METADATA_SERVICE_ENDPOINT=issuer.endpoint
    )
    return issuer.rule


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("s3cr3t.web+token\n")
    return tmp_path / "token"


@pytest.fixture
def web_identity(env, token_file):
    env.update(AWS_WEB_IDENTITY_TOKEN_FILE=str(token_file), AWS_ROLE_ARN=ROLE)


def signer_of(request, secret):
    """The access key that signed a request to STS, once the signature is seen to be right."""
    pattern = r"Credential=(.*?)/(.*?), SignedHeaders=(.*?), Signature=(.*)"
    key, scope, names, signed = re.search(pattern, request.headers["authorization"]).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    digest = hashlib.sha256(request.body).hexdigest()
    assert signed == signature("POST", "/", "", headers, scope, secret, digest)
    assert scope.endswith(f"/{REGION}/sts/aws4_request") and "host" in headers
    return key


def test_web_identity_serves_all_threads(issuer, env, web_identity, stored):
    env["AWS_ROLE_SESSION_NAME"] = "a session"
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(readable, [stored] * 12))
    done(stored, "create", "new")
    [request] = issuer.requests
    assert "authorization" not in request.headers
    assert request.form == {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": ROLE,
        "RoleSessionName": "a session",
        "WebIdentityToken": "s3cr3t.web+token",
    }


def test_the_order_of_the_sources(issuer, env, aws_directory, token_file, stored):
    def source():
        issuer.requests.clear()
        return issuer.requests[0].path if readable(stored) else None

    env["AWS_EC2_METADATA_DISABLED"] = "false"
    assert source() == "/latest/api/token"
    env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{issuer.endpoint}/agent"
    assert source() == "/agent"
    (aws_directory / "credentials").write_text(f"[default]\n{OTHER_KEYS}[named]\n{OTHER_KEYS}")
    assert "does not know the access key id" in failure(stored)
    env.update(AWS_WEB_IDENTITY_TOKEN_FILE=str(token_file), AWS_ROLE_ARN=ROLE)
    assert source() == "/"
    env["AWS_PROFILE"] = "named"
    assert "does not know the access key id" in failure(stored)
    env.update(AWS_PROFILE="", AWS_ACCESS_KEY_ID="other", AWS_SECRET_ACCESS_KEY="other")
    assert "does not know the access key id" in failure(stored)


def test_renewal_comes_before_expiry_and_reads_the_token_again(
    aws, issuer, web_identity, token_file, stored
):
    aws.lifetime = 8
    assert readable(stored)
    token_file.write_text("second")
    time.sleep(4)
    aws.lifetime = 3600
    assert readable(stored) and readable(stored)
    assert [request.form["WebIdentityToken"] for request in issuer.requests][1:] == ["second"]


def test_credentials_serve_until_they_expire_if_renewal_fails(aws, issuer, web_identity, stored):
    aws.lifetime = 8
    assert readable(stored)
    issuer.rule = lambda request: complaint(403, "AccessDenied")
    time.sleep(4)
    assert readable(stored) and readable(stored) and len(issuer.requests) == 2
    time.sleep(4)
    assert "cannot assume the role" in failure(stored)


def test_credentials_are_renewed_when_the_store_calls_them_expired(
    issuer, proxy, web_identity, stored
):
    proxy.inject(complaint(400, "ExpiredToken"))
    assert readable(stored) and len(issuer.requests) == 2


def refusal(status, code, message):
    return Reply(
        status, b"<ErrorResponse>%b</ErrorResponse>" % complaint(status, code, message).body
    )


@pytest.mark.parametrize(
    "reply, cause",
    [
        (
            refusal(400, "InvalidIdentityToken", "wrong audience"),
            "InvalidIdentityToken: wrong audience",
        ),
        (refusal(400, "InvalidIdentityToken", "s3cr3t.web+token is bad"), "InvalidIdentityToken)"),
        (refusal(400, "Throttling", "later"), "tried 2 times"),
        (Reply(200, b"<html/>"), "lacks AccessKeyId"),
        (Reply(200, bytes(2 << 20)), "over the limit"),
    ],
)
def test_a_refusal_of_sts(issuer, proxy, env, web_identity, place, reply, cause):
    limit_attempts(env, 2)
    issuer.rule = lambda request: reply
    message = failure(place)
    assert ROLE in message and cause in message and "s3cr3t" not in message and not proxy.requests


def test_web_identity_that_is_set_up_halfway_is_not_passed_over(
    proxy, env, web_identity, token_file, place
):
    token_file.unlink()
    assert f"{token_file}: No such file" in failure(place)
    del env["AWS_ROLE_ARN"]
    assert "needs AWS_ROLE_ARN" in failure(place) and not proxy.requests


def test_a_container_s_agent_gets_its_token_and_no_proxy(issuer, proxy, env, token_file, stored):
    env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{issuer.endpoint}/v1/credentials"
    env.update(AWS_CONTAINER_AUTHORIZATION_TOKEN="from the variable", PROXY_URL=proxy.endpoint)
    proxy.rule = lambda request: Reply(200, b"0123456789")
    assert readable(stored)
    env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = str(token_file)
    assert readable(stored)
    assert [r.headers["authorization"] for r in issuer.requests] == [
        "from the variable",
        "s3cr3t.web+token",
    ]


@pytest.mark.parametrize("disabled", ["", "true"])
def test_the_instance_is_not_asked_unasked(issuer, env, stored, disabled):
    env["AWS_EC2_METADATA_DISABLED"] = disabled
    assert "no credentials were found" in failure(stored) and not issuer.requests


def test_a_profile_that_asks_for_the_instance(aws, issuer, env, aws_directory, stored):
    (aws_directory / "config").write_text(
        f"[default]\nrole_arn = {ROLE}\ncredential_source = Ec2InstanceMetadata\n"
    )
    assert "AWS_EC2_METADATA_DISABLED is true" in failure(stored) and not issuer.requests
    del env["AWS_EC2_METADATA_DISABLED"]
    assert readable(stored)
    *_, of_role, assumed = issuer.requests
    assert of_role.path == "/latest/meta-data/iam/security-credentials/the-role"
    assert signer_of(assumed, aws.issued["SecretAccessKey"]) == aws.issued["AccessKeyId"]


def test_a_chain_of_roles(aws, issuer, env, aws_directory, stored):
    (aws_directory / "config").write_text(
        f"[default]\nrole_arn = {ROLE}\nsource_profile = middle\n"
        "external_id = a&b\nduration_seconds = 900\n"
        f"[profile middle]\nrole_arn = middle\nsource_profile = keys\n[profile keys]\n{OTHER_KEYS}"
    )
    assert readable(stored) and readable(stored)
    first, second = issuer.requests
    assert (first.form["RoleArn"], signer_of(first, "other-s3cr3t")) == ("middle", "other")
    assert signer_of(second, aws.issued["SecretAccessKey"]) == aws.issued["AccessKeyId"]
    assert second.headers["x-amz-security-token"] == aws.issued["SessionToken"]
    assert [second.form[name] for name in ("RoleArn", "ExternalId", "DurationSeconds")] == [
        ROLE,
        "a&b",
        "900",
    ]


@pytest.mark.parametrize(
    "source",
    [
        f"source_profile = default\n{OTHER_KEYS}",
        "web_identity_token_file = {token}\n",
        "credential_source = EcsContainer\n",
    ],
)
def test_other_sources_of_a_role(issuer, env, aws_directory, token_file, stored, source):
    del env["AWS_ENDPOINT_URL_STS"]
    env["AWS_ENDPOINT_URL_S3"] = env.pop("AWS_ENDPOINT_URL")
    env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = issuer.endpoint
    (aws_directory / "config").write_text(
        f"[default]\nendpoint_url = {stored.server.endpoint}\nservices = own\n"
        f"role_arn = {ROLE}\n{source.format(token=token_file)}"
        f"[services own]\nsts =\n  endpoint_url = {issuer.endpoint}\n"
    )
    assert readable(stored) and issuer.requests[-1].form["RoleArn"] == ROLE


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("source_profile = default", "goes in a circle"),
        ("source_profile = missing", "'missing' of the profile 'default' does not exist"),
        ("source_profile = keys\nmfa_serial = device", "uses mfa_serial"),
        ("source_profile = keys\ncredential_source = Environment", "needs exactly one of"),
        ("credential_source = Environment", "whose variables are not set"),
        ("credential_source = Other", "credential_source must be"),
    ],
)
def test_a_role_that_cannot_be_assumed_sends_nothing(
    issuer, proxy, aws_directory, place, settings, cause
):
    (aws_directory / "config").write_text(
        f"[default]\nrole_arn = {ROLE}\n{settings}\n[profile keys]\n{OTHER_KEYS}"
    )
    assert cause in failure(place) and not issuer.requests and not proxy.requests
