import os
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from zlib import crc32

import pytest
from support.extension import connect, reference_table, reference_table_names
from support.oracle import create_table
from support.releases import NEWEST, RUNNING
from support.storage.fixtures import (  # noqa: F401
    emulator,
    env,
    kinds_for,
    place,
    proxy,
    pytest_generate_tests,
    start_emulator,
)


def is_wanted(item):
    return kinds_for(item) and (RUNNING == NEWEST or not item.get_closest_marker("newest_lance"))


def pytest_addoption(parser):
    parser.addoption("--most-cases", type=int, help="of each test, spread over its parameters")


def sample(items, most):
    tests = defaultdict(list)
    for item in items:
        tests[item.nodeid.partition("[")[0]].append(item)
    # The same ones each time, but not in step with any parameter.
    ordered = (sorted(cases, key=lambda c: crc32(c.nodeid.encode())) for cases in tests.values())
    return {case for cases in ordered for case in cases[:most]}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    chosen = sample(filter(is_wanted, items), config.getoption("most_cases"))
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


@pytest.fixture
def db():
    connection = connect()
    yield connection
    connection.close()


@pytest.fixture
def reference_copy(tmp_path):
    """Gives a writable copy of a reference table."""

    def copy(name):
        if name not in reference_table_names():
            pytest.skip("that reference table is not beside this checkout")
        target = tmp_path / f"{name}.lance"
        shutil.copytree(reference_table(name), target, copy_function=shutil.copyfile)
        for directory in [target, *(path for path in target.rglob("*") if path.is_dir())]:
            directory.chmod(0o755)
        return target

    return copy


@pytest.fixture
def table(place):  # noqa: F811
    """An empty, unsharded table of (id, name, score) with MemWAL on."""
    return create_table(place / "table.lance")


@pytest.fixture
def scratch():
    """A directory in memory where there is one, for tests that sync thousands of times."""
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        yield Path(directory)
