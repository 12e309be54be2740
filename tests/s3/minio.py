"""MinIO on loopback, and a client for it that shares no code with the library."""

import hashlib
import hmac
import http.client
import os
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from support.extension import ROOT

PROGRAM = ROOT / "build" / "minio" / "bin" / "minio"
ACCESS_KEY, SECRET_KEY, REGION = "test-access-key", "s3cr3t/of+the:tests", "eu-west-1"
BUCKET = "tables"


def environment(endpoint):
    """This process's environment, with no way left to anything but the endpoint."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "LANCE_SQLITE_ROOTS")) and "proxy" not in name.lower()
    }
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Minio:
    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"

    def _signed(self, method, path, query, body, service):
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        headers = {
            "host": f"127.0.0.1:{self.port}",
            "x-amz-content-sha256": digest,
            "x-amz-date": now,
        }
        lines = [f"{name}:{value}" for name, value in headers.items()]
        canonical = "\n".join([method, path, query, *lines, "", ";".join(headers), digest])
        scope = [now[:8], REGION, service, "aws4_request"]
        text = ["AWS4-HMAC-SHA256", now, "/".join(scope)]
        text.append(hashlib.sha256(canonical.encode()).hexdigest())
        key = f"AWS4{SECRET_KEY}".encode()
        for part in [*scope, "\n".join(text)]:
            key = hmac.digest(key, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{'/'.join(scope)}, "
            f"SignedHeaders={';'.join(headers)}, Signature={key.hex()}"
        )
        return headers

    def call(self, method, path, body=b"", query="", service="s3"):
        path = quote(f"/{path}")
        headers = self._signed(method, path, query, body, service)
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, f"{path}?{query}", body, headers)
            reply = connection.getresponse()
            data = reply.read()
        if reply.status >= 300:
            raise OSError(f"{method} {path}: {reply.status} {data}")
        return data

    def put(self, uri, body):
        self.call("PUT", uri.removeprefix("s3://"), body)

    def get(self, uri):
        return self.call("GET", uri.removeprefix("s3://"))

    def upload(self, directory, uri):
        for path in directory.rglob("*"):
            if path.is_file():
                self.put(f"{uri}/{path.relative_to(directory)}", path.read_bytes())
        return uri


class ObjectPath(str):
    """A uri with enough of a Path's methods for the tests of local tables to run on it."""

    def __new__(cls, uri, server):
        path = super().__new__(cls, uri)
        path.server = server
        path.name = uri.rpartition("/")[2]
        return path

    def __truediv__(self, name):
        return ObjectPath(f"{self}/{name}", self.server)

    @property
    def parent(self):
        return ObjectPath(self.rpartition("/")[0], self.server)

    def with_name(self, name):
        return self.parent / name

    def copy_tree(self, target):
        for path in self._starting_with("/"):
            self.server.put(target + path.removeprefix(self), path.read_bytes())
        return target

    def read_bytes(self):
        return self.server.get(self)

    def read_text(self):
        return self.read_bytes().decode()

    def write_bytes(self, data):
        self.server.put(self, data)

    def write_text(self, text):
        self.write_bytes(text.encode())

    def unlink(self):
        self.server.call("DELETE", self.removeprefix("s3://"))

    def mkdir(self, **_options):
        """A bucket has no directories."""

    def _starting_with(self, suffix):
        bucket, _, key = self.removeprefix("s3://").partition("/")
        query = f"list-type=2&prefix={quote(key + suffix, safe='')}"
        page = ElementTree.fromstring(self.server.call("GET", bucket, query=query))
        assert page.findtext("{*}IsTruncated") == "false"
        keys = page.findall("{*}Contents/{*}Key")
        return [ObjectPath(f"s3://{bucket}/{key.text}", self.server) for key in keys]

    def rglob(self, pattern):
        return [path for path in self._starting_with("/") if fnmatch(path.name, pattern)]

    def glob(self, pattern):
        found = self._starting_with("/")
        depth = self.count("/") + 1 + pattern.count("/")
        return [p for p in found if p.count("/") == depth and fnmatch(p[len(self) + 1 :], pattern)]

    def iterdir(self):
        return self.glob("*")

    def is_file(self):
        return self in self._starting_with("")

    def exists(self):
        return self.is_file() or bool(self._starting_with("/"))


def _wait_until_ready(server, process, log):
    deadline = time.monotonic() + 60
    while True:
        try:
            return server.call("PUT", BUCKET)
        except OSError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MinIO did not start:\n{log.read_text()}") from None
            time.sleep(0.05)


@contextmanager
def running_minio():
    server = Minio(free_port())
    # In memory where possible, since MinIO syncs each object.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="minio-", dir=parent) as home:
        settings = {
            "HOME": home,
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_SITE_REGION": REGION,
            "MINIO_DOMAIN": "localhost",
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_CI_CD": "on",
        }
        command = [PROGRAM, "server", "--address", f"127.0.0.1:{server.port}", f"{home}/data"]
        command += ["--console-address", f"127.0.0.1:{free_port()}"]
        log = Path(home) / "log"
        with log.open("w") as output:
            process = subprocess.Popen(command, env=settings, stdout=output, stderr=output)
        try:
            _wait_until_ready(server, process, log)
            yield server
        finally:
            process.kill()
            process.wait()
