"""Azurite on loopback, for az://."""

import base64
import hmac
import os
from contextlib import contextmanager, suppress
from email.utils import formatdate
from unittest import mock
from urllib.parse import parse_qsl, quote, urlencode
from xml.etree import ElementTree

import lance

from support.extension import ROOT
from support.storage.server import BUCKET, Server, running

PROGRAM = ROOT / "build" / "azurite" / "node_modules" / ".bin" / "azurite-blob"
ACCOUNT, VERSION = "testaccount", "2023-11-03"
ACCOUNT_KEY = base64.b64encode(b"s3cr3t of the tests, for Azurite").decode()
_STANDARD_HEADERS = """content-encoding content-language content-length content-md5 content-type
    date if-modified-since if-match if-none-match if-unmodified-since range"""


def _sign(lines):
    digest = hmac.digest(base64.b64decode(ACCOUNT_KEY), "\n".join(lines).encode(), "sha256")
    return base64.b64encode(digest).decode()


def shared_key(method, target, headers):
    """The Authorization of a request whose `headers` are in lower case."""
    path, _, query = target.partition("?")
    values = [str(headers.get(name, "")) for name in _STANDARD_HEADERS.split()]
    lines = [method, *("" if value == "0" else value for value in values)]
    lines += [f"{name}:{headers[name]}" for name in sorted(headers) if name.startswith("x-ms-")]
    lines += [f"/{ACCOUNT}{path}", *map(":".join, sorted(parse_qsl(query, True)))]
    return f"SharedKey {ACCOUNT}:{_sign(lines)}"


def account_sas(permissions="rwdlac", expiry="2099-01-01T00:00:00Z"):
    signed = _sign([ACCOUNT, permissions, "b", "sco", "", expiry, "", "", VERSION, "", ""])
    terms = {"sv": VERSION, "ss": "b", "srt": "sco", "sp": permissions, "se": expiry}
    return urlencode(terms | {"sig": signed})


class Azurite(Server):
    scheme, secret = "az", ACCOUNT_KEY
    condition, metadata = "If-None-Match", "x-ms-meta-"

    def point_at(self, endpoint):
        return {"AZURE_STORAGE_ENDPOINT": f"{endpoint}/{ACCOUNT}"}

    def settings(self, endpoint):
        return self.point_at(endpoint) | {
            "AZURE_STORAGE_ALLOW_HTTP": "true",
            "AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT,
            "AZURE_STORAGE_ACCOUNT_KEY": ACCOUNT_KEY,
            "AZURE_AUTHORITY_HOST": self.endpoint,
            "IDENTITY_ENDPOINT": self.endpoint,
        }

    def call(self, method, path, body=b"", query="", headers=None):
        target = f"{quote(f'/{ACCOUNT}/{path}')}?{query}"
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": VERSION, **(headers or {})}
        headers["content-length"] = len(body)
        headers["authorization"] = shared_key(method, target, headers)
        return self.send(method, target, body, headers)

    def put(self, key, body, **metadata):
        headers = {f"x-ms-meta-{name}": value for name, value in metadata.items()}
        self.call("PUT", f"{BUCKET}/{key}", body, headers=headers | {"x-ms-blob-type": "BlockBlob"})

    def get(self, key):
        return self.call("GET", f"{BUCKET}/{key}")

    def delete(self, key):
        self.call("DELETE", f"{BUCKET}/{key}")

    def keys(self, prefix):
        query = f"restype=container&comp=list&prefix={quote(prefix, safe='')}"
        page = ElementTree.fromstring(self.call("GET", BUCKET, query=query))
        assert not page.findtext("NextMarker")
        return [name.text for name in page.findall("Blobs/Blob/Name")]


@contextmanager
def running_azurite():
    server = Azurite()
    command = [PROGRAM, "--blobHost", "127.0.0.1", "--blobPort", str(server.port), "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--disableProductStyleUrl"]
    with running(
        lambda home: command,
        {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"},
        lambda: server.call("PUT", BUCKET, query="restype=container"),
    ):
        # Lance reads Azure's variables once in a process, and must not find a test's proxy there.
        with mock.patch.dict(os.environ, server.environment(), clear=True), suppress(ValueError):
            lance.dataset(server.path("missing.lance"))
        yield server
