"""A sample of the tests that Lance judges, with the bucket in place of their directory."""

import random
from types import SimpleNamespace

import pyarrow as pa
import pytest
from support.oracle import SIMPLE, to_table

from s3.minio import ObjectPath
from memwal import test_agreement as agreement
from memwal import test_replay as replay
from memwal import test_sharding as sharding
from columnar import test_types as types


@pytest.fixture(autouse=True)
def copies_within_the_bucket(monkeypatch):
    for module in (agreement, replay):
        monkeypatch.setattr(module, "shutil", SimpleNamespace(copytree=ObjectPath.copy_tree))


@pytest.mark.parametrize("check", [agreement.check_our_wal, agreement.check_lances_wal])
@pytest.mark.parametrize("seed", range(2))
def test_random_history(place, check, seed):
    check(agreement.random_history(random.Random(seed)), place)


@pytest.mark.parametrize("name", ["zstd", "a tombstone", "a fence"])
def test_replay(place, name):
    table = replay.table_with_tail(place, SIMPLE, to_table(SIMPLE, [replay.EARLIER_ROW]))
    replay.test_what_lance_accepts(table, *replay.ACCEPTED[name])


def test_every_type(db, place):
    types.test_every_type_reaches_lance_and_reads_back(db, place, "plain", "2.1")


def test_buckets(place):
    sharding.test_buckets_agree_with_lance(place, pa.string(), sharding.TEXTS)


def test_manual_sharding(place):
    sharding.test_manual_sharding(place)
