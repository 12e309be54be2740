"""fake-gcs-server on loopback, for gs://.

Lance uploads through Google's XML API, which that server lacks. So both clients talk to a gateway,
this module as a program, which turns such an upload into one of the JSON API.
"""

import json
import sys
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import quote

from support.extension import ROOT
from support.storage.proxy import Proxy
from support.storage.server import BUCKET, Server, running

PROGRAM = ROOT / "build" / "fake-gcs-server" / "bin" / "fake-gcs-server"
UNSIGNED_ACCOUNT = {"client_email": "", "private_key": "", "private_key_id": "s3cr3t-of-the-tests"}


class FakeGcs(Server):
    scheme, secret = "gs", UNSIGNED_ACCOUNT["private_key_id"]
    condition, metadata = "ifGenerationMatch", "x-goog-meta-"

    def point_at(self, endpoint):
        return {"GOOGLE_BASE_URL": endpoint}

    def settings(self, endpoint):
        return self.point_at(endpoint) | {
            "GOOGLE_ALLOW_HTTP": "true",
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(UNSIGNED_ACCOUNT | {"disable_oauth": True}),
            "GCE_METADATA_HOST": f"127.0.0.1:{self.port}",
            "GCE_METADATA_IP": f"127.0.0.1:{self.port}",
        }

    def put(self, key, body):
        name = quote(key, safe="")
        self.send("POST", f"/upload/storage/v1/b/{BUCKET}/o?uploadType=media&name={name}", body)

    def get(self, key):
        return self.send("GET", f"/storage/v1/b/{BUCKET}/o/{quote(key, safe='')}?alt=media")

    def delete(self, key):
        self.send("DELETE", f"/storage/v1/b/{BUCKET}/o/{quote(key, safe='')}")

    def keys(self, prefix):
        target = f"/storage/v1/b/{BUCKET}/o?prefix={quote(prefix, safe='')}"
        page = json.loads(self.send("GET", target))
        assert not page.get("nextPageToken")
        return [item["name"] for item in page.get("items", [])]

    def create_bucket(self):
        self.send("POST", "/storage/v1/b", json.dumps({"name": BUCKET}).encode())


@contextmanager
def running_fake_gcs():
    """Yields the gateway. Its `direct` is the server itself."""
    server, gateway = FakeGcs(), FakeGcs()
    gateway.direct = server
    command = [PROGRAM, "-scheme", "http", "-host", "127.0.0.1", "-port", str(server.port)]
    command += ["-public-host", "127.0.0.1", "-backend", "memory", "-log-level", "error"]
    relay = [sys.executable, "-m", __name__, str(gateway.port), str(server.port)]
    with (
        running(lambda home: command, {}, server.create_bucket),
        running(lambda home: relay, {"PYTHONPATH": ROOT / "tests"}, lambda: gateway.keys("")),
    ):
        yield gateway


def _upload_as_json(request):
    _, bucket, key = request.path.split("/", 2)
    target = f"/upload/storage/v1/b/{bucket}/o?uploadType=multipart"
    if generation := request.headers.get("x-goog-if-generation-match"):
        target += f"&ifGenerationMatch={generation}"
    boundary = "the-boundary-of-the-gateway"
    start = f"--{boundary}\r\nContent-Type: application/json\r\n\r\n{json.dumps({'name': key})}"
    start += f"\r\n--{boundary}\r\nContent-Type: application/octet-stream\r\n\r\n"
    body = start.encode() + request.body + f"\r\n--{boundary}--\r\n".encode()
    headers = {"host": request.headers["host"], "content-length": len(body)}
    headers["content-type"] = f"multipart/related; boundary={boundary}"
    reply = replace(request, method="POST", target=target, headers=headers, body=body).forward()
    if reply.status == 200:
        stored = json.loads(reply.body)
        reply.headers |= {"etag": stored["etag"], "x-goog-generation": stored["generation"]}
    return reply


def _serve(port, upstream_port):
    def rule(request):
        proxy.requests.clear()
        is_xml = request.method == "PUT" and "upload_id" not in request.query
        return _upload_as_json(request) if is_xml else None

    with Proxy(SimpleNamespace(port=upstream_port), port=port) as proxy:
        proxy.rule = rule
        proxy.closing.wait()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
