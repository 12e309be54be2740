"""Lets one test run on every kind of storage.

A test keeps its tables below `place`, as the `table` fixture does. Without a mark that is a
directory. With `any_storage` the test runs once for each kind that TEST_STORAGE lists, and with
`buckets` for each but the disk, or only for those that the mark names. TEST_STORAGE is `disk`
unless set, and otherwise a list such as `s3,azure,gcs`.
"""

import os
import uuid
from contextlib import ExitStack
from unittest import mock

import pytest

from support.storage.azurite import running_azurite
from support.storage.fake_gcs import running_fake_gcs
from support.storage.minio import running_minio
from support.storage.proxy import Proxy
from support.storage.server import NO_CLOUD

SERVERS = {"s3": running_minio, "azure": running_azurite, "gcs": running_fake_gcs}
CHOSEN = os.environ.get("TEST_STORAGE", "disk").split(",")
assert set(CHOSEN) <= {"disk", *SERVERS}, f"TEST_STORAGE: {CHOSEN}"
os.environ.update(NO_CLOUD)


def kinds_for(node):
    """The chosen kinds of storage that a test runs on."""
    if mark := node.get_closest_marker("buckets"):
        fitting = mark.args or SERVERS
    else:
        fitting = CHOSEN if node.get_closest_marker("any_storage") else ["disk"]
    return [kind for kind in CHOSEN if kind in fitting]


def pytest_generate_tests(metafunc):
    kinds = kinds_for(metafunc.definition)
    if kinds and kinds != ["disk"]:
        metafunc.parametrize("emulator", kinds, indirect=True)


@pytest.fixture(scope="session")
def start_emulator():
    started = {}
    with ExitStack() as stack:

        def start(kind):
            if kind not in started:
                started[kind] = stack.enter_context(SERVERS[kind]())
            return started[kind]

        yield start


@pytest.fixture(autouse=True)
def emulator(request, start_emulator):
    """The emulator, or None on a disk. While the test runs, the environment leads only to it."""
    kind = getattr(request, "param", "disk")
    if kind == "disk":
        yield None
        return
    started = start_emulator(kind)
    with mock.patch.dict(os.environ, started.environment(), clear=True):
        yield started


@pytest.fixture
def env(emulator):
    """The environment, which is restored afterwards."""
    with mock.patch.dict(os.environ):
        yield os.environ


@pytest.fixture
def place(emulator, tmp_path):
    """An empty directory, or an ObjectPath with nothing below it."""
    return emulator.path(uuid.uuid4().hex) if emulator else tmp_path


@pytest.fixture
def proxy(emulator, env):
    """Stands between the library and the emulator."""
    with Proxy(emulator) as between:
        env.update(emulator.point_at(between.endpoint))
        yield between
