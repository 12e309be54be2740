"""The ways to prove who we are to Azure. Every issuer is a stand-in on loopback."""

import base64
import hashlib
import time
from urllib.parse import unquote

import lance
import pytest
from support.extension import rows, scalar
from support.oracle import create_table, lance_ids
from support.storage.azurite import ACCOUNT, ACCOUNT_KEY, account_sas, shared_key
from support.storage.proxy import Reply, complaint, json_reply
from support.storage.requests import done, failure, readable, sizes
from support.storage.server import BUCKET
from support.writing import flush, insert_ids, open_memtable, refused

pytestmark = pytest.mark.buckets("azure")
TOKEN = "s3cr3t-bearer-token"


@pytest.fixture
def keyless(env):
    del env["AZURE_STORAGE_ACCOUNT_KEY"]


@pytest.fixture
def entra(env, keyless, proxy, issuer):
    """Issues TOKEN, for which the proxy lends the account's key."""

    def check_token(request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return complaint(401, "InvalidAuthenticationInfo")
        request.headers["authorization"] = shared_key(
            request.method, request.target, request.headers
        )

    proxy.rule = check_token
    issuer.rule = lambda request: json_reply(access_token=TOKEN, expires_in=3600)
    env.update(
        AZURE_AUTHORITY_HOST=f"{issuer.endpoint}/", IDENTITY_ENDPOINT=f"{issuer.endpoint}/msi"
    )
    env.update(AZURE_CLIENT_ID="client", AZURE_TENANT_ID="tenant")
    return issuer


@pytest.mark.parametrize("operation", ["read", "stat", "list", "create"])
def test_a_wrong_key_is_never_absence(env, place, operation):
    env["AZURE_STORAGE_ACCOUNT_KEY"] = wrong = base64.b64encode(b"s3cr3t but wrong").decode()
    message = failure(place, operation, "missing")
    assert "HTTP 403" in message and wrong not in message


@pytest.mark.parametrize(
    "name", ["AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_MASTER_KEY", "account_key"]
)
def test_the_other_names_of_the_key(env, keyless, stored, name):
    assert "no credentials were found" in failure(stored)
    env[name] = ACCOUNT_KEY
    assert readable(stored)
    env["AZURE_SKIP_SIGNATURE"] = "true"
    assert "unsigned request" in failure(stored)


@pytest.mark.parametrize("spell", [str, unquote, "?{}".format])
def test_a_sas(env, table, keyless, spell):
    env["AZURE_STORAGE_SAS_TOKEN"] = spell(account_sas())
    writer = open_memtable(table)
    insert_ids(writer, 1)
    flush(writer)
    assert lance_ids(table) == [1]


def test_a_sas_with_a_line_break_at_its_end(env, keyless, stored):
    env["AZURE_STORAGE_SAS_KEY"] = account_sas() + "\n"
    assert readable(stored)


def test_a_sas_that_does_not_suffice_is_not_shown(proxy, env, keyless, stored):
    env["AZURE_STORAGE_SAS_KEY"] = sas = account_sas("rl")
    assert readable(stored) and "access denied" in failure(stored, "write", "new")
    for quoted in (sas, unquote(sas)):
        proxy.rule = lambda request, quoted=quoted: complaint(400, "Odd", quoted.rpartition("&")[2])
        assert "sig=" not in failure(stored)


def test_a_client_secret(entra, env, stored):
    env["AZURE_CLIENT_SECRET"] = "s3cr3t&secret"
    assert readable(stored)
    done(stored, "create", "new", b"ours")
    [request] = entra.requests
    assert request.path == "/tenant/oauth2/v2.0/token"
    assert request.form == {
        "grant_type": "client_credentials",
        "scope": "https://storage.azure.com/.default",
        "client_id": "client",
        "client_secret": "s3cr3t&secret",
    }


def test_workload_identity_is_renewed_with_the_newest_token(entra, env, stored, tmp_path):
    entra.rule = lambda request: json_reply(access_token=TOKEN, expires_in="2")
    env["AZURE_FEDERATED_TOKEN_FILE"] = str(tmp_path / "token")
    for assertion in ("first", "second"):
        (tmp_path / "token").write_text(f"{assertion}\n")
        assert readable(stored) and entra.requests[-1].form["client_assertion"] == assertion
        time.sleep(1)
    assert entra.requests[0].form["client_assertion_type"].endswith(":jwt-bearer")


def test_a_token_that_the_store_refuses_is_replaced_once(entra, env, stored):
    env["AZURE_CLIENT_SECRET"] = "secret"
    tokens = [TOKEN, "stale"]
    entra.rule = lambda request: json_reply(access_token=tokens.pop(), expires_in=3600)
    assert readable(stored) and not tokens
    env["AZURE_STORAGE_TOKEN"] = "given"
    assert "token is not valid" in failure(stored)
    env["AZURE_STORAGE_TOKEN"] = TOKEN
    assert readable(stored) and len(entra.requests) == 2


@pytest.mark.parametrize(
    "description, shown",
    [("AADSTS7000215: bad\r\nTrace", ": AADSTS7000215: bad)"), ("s3cr3t is bad", ")")],
)
def test_a_refusal_of_entra(entra, env, place, description, shown):
    env["AZURE_CLIENT_SECRET"] = "s3cr3t"
    entra.rule = lambda request: json_reply(
        401, error="invalid_client", error_description=description
    )
    assert failure(place).endswith(f"(HTTP 401 invalid_client{shown}")


def test_a_managed_identity_is_asked_only_on_request(entra, env, stored):
    failure(stored)
    assert not entra.requests
    entra.rule = lambda request: json_reply(
        access_token=TOKEN, expires_on=str(int(time.time()) + 3600)
    )
    env.update(AZURE_CREDENTIAL_TYPE="managed_identity", IDENTITY_HEADER="proof")
    assert readable(stored) and readable(stored)
    [request] = entra.requests
    assert request.path == "/msi" and request.query["client_id"] == "client"
    assert (request.headers["metadata"], request.headers["x-identity-header"]) == ("true", "proof")


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("AZURE_STORAGE_ALLOW_HTTP", "", "set AZURE_STORAGE_ALLOW_HTTP=true"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "", "no storage account is named"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "s3cr3t!", "not in base64"),
        ("AZURE_STORAGE_SAS_KEY", "s3cr3t", "must look like"),
        ("AZURE_STORAGE_TOKEN", "s3cr3t\r\nx-other: 1", "control character"),
        ("AZURE_CLIENT_SECRET", "s3cr3t", "needs AZURE_CLIENT_ID and AZURE_TENANT_ID"),
        ("AZURE_CREDENTIAL_TYPE", "sas_token", "not all set"),
        ("AZURE_CREDENTIAL_TYPE", "other", "not a kind of credential"),
        ("AZURE_USE_AZURE_CLI", "true", "CLI is not supported"),
        ("AZURE_FABRIC_TOKEN_SERVICE_URL", "url", "not supported"),
        ("AZURE_STORAGE_ENCRYPTION_KEY", "AAAA", "must hold 32 bytes"),
    ],
)
def test_a_bad_setting_sends_nothing(proxy, env, keyless, place, name, value, cause):
    env[name] = value
    message = failure(place)
    assert cause in message and "s3cr3t" not in message and not proxy.requests


def test_a_key_of_the_customer_s(proxy, env, place):
    """Azurite has no such keys, so the proxy answers in its place."""
    key = bytes(range(32))
    env["AZURE_STORAGE_ENCRYPTION_KEY"] = base64.b64encode(key).decode()
    proxy.rule = lambda request: Reply(200)
    for operation in ("write", "read"):
        done(place, operation, "object")
        request = proxy.requests[-1]
        assert base64.b64decode(request.headers["x-ms-encryption-key"]) == key
        assert (
            base64.b64decode(request.headers["x-ms-encryption-key-sha256"])
            == hashlib.sha256(key).digest()
        )
        assert request.headers["authorization"] == shared_key(
            request.method, request.target, request.headers
        )


def test_a_uri_that_names_the_account(db, env, place):
    def uri(account, service="dfs"):
        return f"abfss://{BUCKET}@{account}.{service}.core.windows.net/{place.key}/t.lance"

    create_table(uri(ACCOUNT))
    versions = "SELECT max(version) FROM lance_versions(?)"
    for root in (place, uri(ACCOUNT, "blob")):
        env["LANCE_SQLITE_ROOTS"] = root
        for spelling in (uri(ACCOUNT), uri(ACCOUNT, "blob"), place / "t.lance"):
            assert scalar(db, versions, spelling) == lance.dataset(spelling).version
        with refused("outside LANCE_SQLITE_ROOTS"):
            rows(db, versions, uri("another"))
    del env["AZURE_STORAGE_ACCOUNT_NAME"]
    assert scalar(db, versions, uri(ACCOUNT)) == 2


def test_a_directory_in_a_listing_is_no_file(proxy, place):
    directory = (
        f"<Name>{place.key}/d</Name><Properties><ResourceType>directory</ResourceType></Properties>"
    )
    file = f'<Name Encoded="true">{place.key}/d/%EF%BF%BF</Name>'
    blobs = f"<Blobs><Blob>{directory}</Blob><Blob>{file}</Blob></Blobs><NextMarker/>"
    proxy.inject(Reply(200, f"<EnumerationResults>{blobs}</EnumerationResults>".encode()))
    assert sizes(done(place, "list", "", recursive=True)) == {"d/\uffff": 0}
