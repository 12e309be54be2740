"""The ways to prove who we are to Google. Every issuer is a stand-in on loopback."""

import base64
import json
import subprocess
import time

import lance
import pytest
from support.oracle import lance_ids
from support.storage.proxy import complaint, json_reply
from support.storage.requests import done, failure, readable
from support.writing import flush, insert_ids, open_memtable

pytestmark = pytest.mark.buckets("gcs")
TOKEN = "s3cr3t-bearer-token"


@pytest.fixture
def account(env, proxy, issuer, tmp_path):
    """Takes away all credentials, and returns a function that writes a file of others."""
    for name in ("GOOGLE_SERVICE_ACCOUNT_KEY", "GCE_METADATA_HOST", "GCE_METADATA_IP"):
        del env[name]
    env["HOME"] = str(tmp_path)
    issuer.rule = lambda request: json_reply(access_token=TOKEN, expires_in=3600)
    proxy.rule = lambda request: (
        None if bearer(request) == TOKEN else complaint(401, "AuthenticationRequired")
    )

    def write(variable="GOOGLE_APPLICATION_CREDENTIALS", **members):
        path = tmp_path / ".config/gcloud/application_default_credentials.json"
        if variable:
            env[variable] = str(path := tmp_path / "account.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(members))

    return write


@pytest.fixture(scope="module")
def key_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("google") / "key.pem"
    subprocess.run(
        ["openssl", "genpkey", "-algorithm", "RSA", "-out", path], check=True, capture_output=True
    )
    return path


def bearer(request):
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def decode(segment):
    return base64.urlsafe_b64decode(segment + "==")


def user(issuer):
    secrets = {"client_id": "client", "client_secret": "s3cr3t", "refresh_token": "s3cr3t/refresh"}
    return secrets | {"type": "authorized_user", "token_uri": f"{issuer.endpoint}/token"}


@pytest.mark.parametrize("variable", ["GOOGLE_SERVICE_ACCOUNT", "GOOGLE_APPLICATION_CREDENTIALS"])
def test_a_service_account_signs_the_token_that_lance_does(
    table, account, proxy, key_file, tmp_path, variable
):
    account(
        variable,
        type="service_account",
        client_email="a@b",
        private_key_id="id",
        private_key=key_file.read_text(),
    )
    proxy.rule = lambda request: None
    lance.dataset(table)
    done(table, "list", "")
    theirs, ours = (bearer(proxy.requests[at]).split(".") for at in (0, -1))
    assert json.loads(decode(ours[0])) == json.loads(decode(theirs[0]))
    claims, lances = (json.loads(decode(token[1])) for token in (ours, theirs))
    assert claims.pop("exp") - 3600 == claims.pop("iat") == pytest.approx(lances["iat"], abs=60)
    assert claims == {name: lances[name] for name in ("iss", "sub", "scope")}
    (tmp_path / "signature").write_bytes(decode(ours[2]))
    verify = [
        "openssl",
        "dgst",
        "-sha256",
        "-prverify",
        key_file,
        "-signature",
        tmp_path / "signature",
    ]
    subprocess.run(verify, input=".".join(ours[:2]).encode(), check=True, capture_output=True)


def test_the_credentials_that_gcloud_leaves(account, issuer, stored):
    assert "no credentials were found" in failure(stored)
    account(None, **user(issuer))
    assert readable(stored)
    done(stored, "create", "new")
    [request] = issuer.requests
    assert request.path == "/token"
    assert request.form == {"grant_type": "refresh_token"} | {
        k: v for k, v in user(issuer).items() if k.startswith(("client", "refresh"))
    }


def test_a_token_is_renewed_when_it_is_refused_or_old(account, issuer, stored):
    account(**user(issuer))
    replies = [(TOKEN, 3600), (TOKEN, 2), ("stale", 3600)]
    issuer.rule = lambda request: json_reply(
        **dict(zip(("access_token", "expires_in"), replies.pop(), strict=True))
    )
    assert readable(stored)
    time.sleep(1)
    assert readable(stored) and readable(stored) and not replies


def test_a_refusal_names_its_cause(account, issuer, place):
    account(**user(issuer))
    issuer.rule = lambda request: json_reply(
        400, error="invalid_grant", error_description="s3cr3t/refresh?"
    )
    message = failure(place)
    assert "account.json" in message and "invalid_grant" in message and "s3cr3t" not in message


@pytest.mark.parametrize("impersonates", [False, True])
def test_workload_identity_federation(account, issuer, stored, tmp_path, impersonates):
    (tmp_path / "token").write_text('{"id": "subject"}' if impersonates else "subject\n")
    members = {
        "audience": "pool",
        "subject_token_type": "jwt",
        "token_url": f"{issuer.endpoint}/v1/token",
    }
    source = {"file": str(tmp_path / "token")}
    if impersonates:
        source["format"] = {"type": "json", "subject_token_field_name": "id"}
        members["service_account_impersonation_url"] = f"{issuer.endpoint}/a@b:generateAccessToken"
        issuer.rule = lambda request: (
            json_reply(accessToken=TOKEN, expireTime="2099-01-01T00:00:00Z")
            if bearer(request) == "federated"
            else json_reply(access_token="federated", expires_in=60)
        )
    account(type="external_account", credential_source=source, **members)
    assert readable(stored) and len(issuer.requests) == 1 + impersonates
    form = issuer.requests[0].form
    assert (form["audience"], form["subject_token"], form["subject_token_type"]) == (
        "pool",
        "subject",
        "jwt",
    )


def test_the_instance_is_asked_only_where_it_is_named(account, issuer, env, stored):
    assert "GCE_METADATA_HOST" in failure(stored)
    env["GCE_METADATA_HOST"] = f"127.0.0.1:{issuer.port}"
    assert readable(stored)
    [request] = issuer.requests
    assert (
        request.path.endswith("/service-accounts/default/token")
        and request.headers["metadata-flavor"] == "Google"
    )


def test_a_token_that_is_given(account, env, stored):
    env["GOOGLE_STORAGE_TOKEN"] = TOKEN
    assert readable(stored)
    env["GOOGLE_SKIP_SIGNATURE"] = "true"
    assert "unsigned request" in failure(stored)


@pytest.mark.parametrize(
    "members, cause",
    [
        ({"type": "impersonated_service_account"}, "not supported"),
        ({"client_email": "a@b"}, "it has no private_key"),
        ({"client_email": "a@b", "private_key_id": "", "private_key": "s3cr3t"}, "cannot be read"),
    ],
)
def test_a_bad_file_sends_nothing(account, proxy, place, members, cause):
    account(**members)
    message = failure(place)
    assert cause in message and "s3cr3t" not in message and not proxy.requests


@pytest.mark.parametrize(
    "value, cause", [("/missing.json", "No such file"), ('{"s3cr3t": 1}', "must name a file")]
)
def test_a_file_that_is_not_there_is_no_missing_object(account, env, place, value, cause):
    env["GOOGLE_APPLICATION_CREDENTIALS"] = value
    message = failure(place)
    assert cause in message and "s3cr3t" not in message


def test_we_need_no_gateway(emulator, env, table):
    env.update(emulator.point_at(emulator.direct.endpoint))
    writer = open_memtable(table)
    insert_ids(writer, 1)
    flush(writer)
    assert lance_ids(table) == [1]


@pytest.mark.parametrize(
    "variable", [None, "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT"]
)
def test_a_token_overrides_a_file_that_we_would_refuse(account, env, stored, variable):
    account(variable, type="impersonated_service_account")
    assert "not supported" in failure(stored)
    env["GOOGLE_STORAGE_TOKEN"] = f" {TOKEN}\r\n"
    assert readable(stored)


def test_a_key_names_the_endpoint_beside_a_token(account, env, stored):
    account("GOOGLE_SERVICE_ACCOUNT", gcs_base_url=env["GOOGLE_BASE_URL"], type="of the future")
    env["GOOGLE_STORAGE_TOKEN"] = TOKEN
    # Were the key passed over, this vague name would be refused before anything is sent.
    env["BASE_URL"] = env.pop("GOOGLE_BASE_URL")
    assert readable(stored)
