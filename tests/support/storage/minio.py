"""MinIO on loopback, for s3://."""

import hashlib
import hmac
import os
import time
from contextlib import contextmanager
from urllib.parse import quote
from xml.etree import ElementTree

from support.extension import ROOT
from support.storage.server import BUCKET, Server, free_port, running

PROGRAM = ROOT / "build" / "minio" / "bin" / "minio"
ACCESS_KEY, SECRET_KEY, REGION = "test-access-key", "s3cr3t/of+the:tests", "eu-west-1"
KMS_KEY = "key-of-the-tests"


def signature(method, path, query, headers, scope, secret=SECRET_KEY, digest=None):
    """Signature Version 4 over `headers`, which are sorted and in lower case."""
    lines = [f"{name}:{value}" for name, value in headers.items()]
    digest = digest or headers["x-amz-content-sha256"]
    canonical = "\n".join([method, path, query, *lines, "", ";".join(headers), digest])
    text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope]
    text.append(hashlib.sha256(canonical.encode()).hexdigest())
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), "\n".join(text)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class Minio(Server):
    scheme, secret = "s3", SECRET_KEY
    condition, metadata = "If-None-Match", "x-amz-meta-"

    def point_at(self, endpoint):
        return {"AWS_ENDPOINT_URL": endpoint}

    def settings(self, endpoint):
        return self.point_at(endpoint) | {
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.endpoint,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def call(self, method, path, body=b"", query="", service="s3"):
        path, now = quote(f"/{path}"), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {
            "host": f"127.0.0.1:{self.port}",
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            "x-amz-date": now,
        }
        scope = f"{now[:8]}/{REGION}/{service}/aws4_request"
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={';'.join(headers)}, "
            f"Signature={signature(method, path, query, headers, scope)}"
        )
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        return self.send(method, f"{path}?{query}", body, headers)

    def put(self, key, body):
        self.call("PUT", f"{BUCKET}/{key}", body)

    def get(self, key):
        return self.call("GET", f"{BUCKET}/{key}")

    def delete(self, key):
        self.call("DELETE", f"{BUCKET}/{key}")

    def keys(self, prefix):
        found = []
        while True:
            query = f"list-type=2&prefix={quote(prefix, safe='')}"
            query += f"&start-after={quote(found[-1], safe='')}" if found else ""
            page = ElementTree.fromstring(self.call("GET", BUCKET, query=query))
            found += [key.text for key in page.findall("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") == "false":
                return found


@contextmanager
def running_minio():
    server = Minio()
    settings = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_DOMAIN": "localhost",
        "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{'A' * 43}=",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_CI_CD": "on",
    }
    command = [PROGRAM, "server", "--address", f"127.0.0.1:{server.port}"]
    command += ["--console-address", f"127.0.0.1:{free_port()}"]
    with running(
        lambda home: [*command, f"{home}/data"], settings, lambda: server.call("PUT", BUCKET)
    ):
        yield server
