"""The columns of lance_sstables that lead into an SSTable's own directory."""

import shutil

import lance
from support.doctor import sstable_path
from support.extension import rows
from support.oracle import UNSHARDED, lance_flush
from support.shard_files import commit_change, read_manifest


def test_an_unmeasured_entry_has_stored_rows_and_a_uri(db, table):
    lance_flush(table, [(1, "old", 0.0), (1, "new", 1.0), (2, "other", 2.0)])
    [entry] = read_manifest(table, UNSHARDED).sstables
    entry.ClearField("physical_rows")
    commit_change(table, UNSHARDED, sstables=[entry])
    query = "SELECT physical_rows, stored_rows, live_rows, sstable_uri FROM lance_sstables(?)"
    [(*counts, uri)] = rows(db, query, table)
    [fragment] = lance.dataset(uri).get_fragments()
    assert counts == [None, fragment.physical_rows, fragment.count_rows()] == [None, 3, 2]
    joined = "SELECT f.physical_rows FROM lance_sstables(?) s, lance_fragments(s.sstable_uri) f"
    assert rows(db, joined, table) == [(3,)]
    shutil.rmtree(sstable_path(table, 1))
    assert rows(db, query, table) == [(None, None, None, uri)]
    entry.path = "../.."
    commit_change(table, UNSHARDED, sstables=[entry])
    assert rows(db, "SELECT sstable_uri FROM lance_sstables(?)", table) == [(None,)]
