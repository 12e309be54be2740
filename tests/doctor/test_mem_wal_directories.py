"""Which MemWAL directories lance_check calls abandoned, which cut off, and when it cannot say."""

import datetime
import shutil

import lance
import pytest
from support.damage import plain_directory_beside_an_id, removed, written
from support.doctor import age, codes, files, mark_compacted, only, problems, sstable_path
from support.manifests import manifest_path
from support.oracle import UNSHARDED, lance_flush, lance_rows
from support.shard_files import drop_dir_id, mem_wal_dir


def clean_up(table):
    lance.dataset(table).cleanup_old_versions(older_than=datetime.timedelta(0))


@pytest.mark.parametrize("content", [lambda _: b"", lambda t: manifest_path(t, 1).read_bytes()])
def test_a_bad_latest_manifest_leads_to_no_guess(db, table, content):
    lance_flush(table, [(1, "a", 1.0)])
    written(manifest_path(table), content(table))
    assert len(codes(db, table)) == 1
    assert codes(db, table)[0].startswith("manifest_")
    age(table)
    assert {row["state"] for row in files(db, table).values() if "_mem_wal" in row["path"]} == {
        "unknown"
    }


def test_a_lost_mark_does_not_make_collected_sstables_missing(db, sharded):
    mark_compacted(sharded, 2)
    removed(sstable_path(sharded, 1))
    written(manifest_path(sharded), b"")
    assert codes(db, sharded) == ["manifest_unreadable"]


@pytest.mark.newest_lance
def test_the_remedy_for_an_erased_id_brings_the_rows_back(db, sharded):
    expected, directory = lance_rows(sharded), mem_wal_dir(sharded)
    aside = directory.rename(sharded.with_name("aside"))
    directory.mkdir()
    drop_dir_id(sharded)
    shutil.rmtree(directory, ignore_errors=True)
    aside.rename(directory)
    assert len(lance_rows(sharded)) == 1
    assert codes(db, sharded) == ["mem_wal_cut_off"]
    shutil.rmtree(sharded / "_mem_wal", ignore_errors=True)
    directory.rename(sharded / "_mem_wal")
    assert problems(db, sharded) == []
    assert lance_rows(sharded) == expected


@pytest.mark.newest_lance
def test_a_mem_wal_that_was_turned_off_and_on_is_only_abandoned(db, sharded):
    dataset = lance.dataset(sharded)
    dataset.drop_index("__lance_mem_wal")
    dataset.initialize_mem_wal(unsharded=True)
    assert codes(db, sharded) == ["mem_wal_abandoned"]
    drop_dir_id(sharded)
    assert codes(db, sharded) == ["mem_wal_abandoned"]
    clean_up(sharded)
    assert codes(db, sharded) == ["mem_wal_cut_off"]


@pytest.mark.newest_lance
def test_without_history_the_age_of_the_plain_directory_decides(db, sharded):
    directory = plain_directory_beside_an_id(sharded)
    clean_up(sharded)
    age(sharded)
    assert codes(db, sharded) == ["mem_wal_abandoned"]
    only(directory.glob(f"{UNSHARDED}/wal/1001*")).touch()
    assert codes(db, sharded) == ["mem_wal_cut_off"]
