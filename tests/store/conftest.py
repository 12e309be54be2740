import os
import ssl
import subprocess

import pytest
from support.storage.proxy import Proxy, Reply
from support.storage.server import BUCKET


@pytest.fixture
def stored(place):
    """A place that holds "object"."""
    (place / "object").write_bytes(b"0123456789")
    return place


@pytest.fixture
def issuer(emulator):
    """A stand-in for a service that issues credentials. Give it a rule."""
    with Proxy(emulator) as stand_in:
        stand_in.rule = lambda request: Reply(404)
        yield stand_in


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = f"subjectAltName=DNS:localhost,DNS:{BUCKET}.localhost"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    # The system's program cannot run on the libraries of another libcurl.
    usual = {"PATH": os.environ["PATH"]}
    subprocess.run(
        [*command.split(), "-addext", names, *files], env=usual, check=True, capture_output=True
    )
    return path


@pytest.fixture
def secure_proxy(emulator, env, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with Proxy(emulator, tls=context) as between:
        env.update(emulator.point_at(f"https://localhost:{between.port}"))
        env["SSL_CERT_FILE"] = str(certificate)
        yield between
