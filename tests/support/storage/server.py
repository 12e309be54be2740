"""What the emulators of object stores share. Their clients share no code with the library."""

import http.client
import os
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from support.storage.paths import ObjectPath

BUCKET = "tables"
# Lance also takes most of its settings without a prefix, and in any case.
_PREFIXES = ("AWS_", "AZURE_", "AZURITE_", "GOOGLE_", "GCE_", "LANCE_SQLITE_ROOTS", "SSL_CERT_")
_WORDS = ("PROXY", "ENDPOINT", "TOKEN", "KEY", "SECRET", "CREDENTIAL", "BASE_URL", "REGION")

# An endpoint that is no URL is refused before anything is sent, so a stray uri reaches no cloud.
NO_CLOUD = dict.fromkeys(
    ["AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT", "GOOGLE_BASE_URL"], "none in this test"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def bare_environment():
    """This process's environment, without any setting of a store."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_PREFIXES) and not any(w in name.upper() for w in _WORDS)
    }


class Server:
    """A subclass has `put`, `get`, `delete` and `keys` for BUCKET, and `settings(endpoint)`."""

    def __init__(self):
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def path(self, key):
        return ObjectPath(f"{self.scheme}://{BUCKET}/{key}", self)

    def environment(self, endpoint=None):
        """An environment that leads the library and Lance to nothing but the endpoint."""
        return bare_environment() | NO_CLOUD | self.settings(endpoint or self.endpoint)

    def send(self, method, target, body=b"", headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target, body, headers or {})
            reply = connection.getresponse()
            data = reply.read()
        if reply.status >= 300:
            kind = FileNotFoundError if reply.status == 404 else OSError
            raise kind(f"{method} {target}: {reply.status} {data}")
        return data


@contextmanager
def running(command, settings, prepare):
    """Runs `command(home)` while the block lasts. `prepare` is tried until the server answers."""
    # In memory where possible, since MinIO syncs each object.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="bucket-", dir=parent) as home:
        log, deadline = Path(home) / "log", time.monotonic() + 120
        settings = {"HOME": home, "PATH": os.environ["PATH"], **settings}
        with log.open("w") as output:
            process = subprocess.Popen(
                command(home), env=settings, cwd=home, stdout=output, stderr=output
            )
        try:
            while True:
                try:
                    prepare()
                    break
                except OSError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"no server started:\n{log.read_text()}") from None
                    time.sleep(0.05)
            yield
        finally:
            process.kill()
            process.wait()
