import os
import uuid
from unittest import mock

import pytest
from support.oracle import create_table

from s3.minio import BUCKET, ObjectPath, environment, running_minio
from s3.proxy import Proxy


@pytest.fixture(scope="session")
def minio():
    with running_minio() as server:
        yield server


@pytest.fixture(autouse=True)
def env(minio):
    """The environment, which leads only to MinIO and is restored afterwards."""
    with mock.patch.dict(os.environ, environment(minio.endpoint), clear=True):
        yield os.environ


@pytest.fixture
def proxy(minio, env):
    with Proxy(minio) as server:
        env["AWS_ENDPOINT_URL"] = server.endpoint
        yield server


@pytest.fixture
def place(minio):
    return ObjectPath(f"s3://{BUCKET}/{uuid.uuid4().hex}", minio)


@pytest.fixture
def stored(minio, place):
    """A place that holds "object"."""
    minio.put(f"{place}/object", b"0123456789")
    return place


@pytest.fixture
def table(env, place):
    return create_table(place / "table.lance")


@pytest.fixture
def unwritten(env, place):
    return create_table(place / "fresh.lance", base=[(id, "a", 1.0) for id in (1, 2, 3)])
