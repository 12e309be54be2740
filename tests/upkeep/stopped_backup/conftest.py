"""A table of two shards, its backup, and a second one that was stopped."""

import lance
import pytest
from support.history import all_rows, backup
from support.trading import (
    RECORD,
    keys_by_bucket,
    midway,
    stop_before,
    trade_and_compact,
    with_two_shards,
)


@pytest.fixture(autouse=True)
def one_thread(env):
    env["LANCE_SQLITE_THREADS"] = "1"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return keys_by_bucket(tmp_path_factory.mktemp("keys") / "t", 3)


@pytest.fixture
def source(scratch, keys):
    return with_two_shards(scratch / "source", keys)


@pytest.fixture
def template(scratch, source):
    backup(source, scratch / "template")
    return scratch / "template"


@pytest.fixture
def stopped(source, template, keys):
    """A copy with a new version, whose shards are of two times."""
    before = all_rows(template)
    trade_and_compact(source, keys)
    stop_before(source, template, midway())
    assert (template / RECORD).exists() and len(lance.dataset(str(template)).versions()) == 2
    return template, before
