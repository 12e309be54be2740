"""No MemTable or SSTable of ours has more values than a dictionary's index holds."""

import lance
import pyarrow as pa
import pytest
from support.oracle import UNSHARDED, create_table, key_field, lance_writer
from support.probe import once_before, store_requests
from support.shard_files import mem_wal_dir
from support.views import stored_rows
from support.writing import flush, open_lance, open_unlocked

SCHEMA = pa.schema([key_field("id", pa.int64()), ("kind", pa.dictionary(pa.int8(), pa.string()))])


@pytest.mark.parametrize("connections", [1, 2])
# Lance 13 cannot read some of the files that it flushes for such a column.
@pytest.mark.parametrize("flusher", ["ours", pytest.param("lance", marks=pytest.mark.newest_lance)])
@pytest.mark.parametrize(("kinds", "sstables"), [(100, 1), (300, 3)])
def test_a_commit_that_would_not_fit_flushes_first(scratch, connections, flusher, kinds, sstables):
    table = create_table(scratch / "t.lance", SCHEMA, unsharded=True)
    writers = [open_lance(table) for _ in range(connections)]
    expected = [(id, f"kind {id % kinds}") for id in range(300)]
    for commit in range(6):
        db = writers[commit % connections]
        db.execute("BEGIN")
        db.executemany("INSERT INTO t VALUES (?, ?)", expected[50 * commit :][:50])
        db.execute("COMMIT")
    if flusher == "ours":
        flush(db)
    else:
        lance_writer(table).close()
    directories = list((mem_wal_dir(table) / UNSHARDED).glob("*_gen_*"))
    scanned = [row for path in directories for row in lance.dataset(path).to_table().to_pylist()]
    assert sorted((row["id"], row["kind"]) for row in scanned) == expected
    assert len(directories) == sstables and sorted(stored_rows(table)) == expected


def test_a_commit_that_is_overtaken_counts_the_values_again(scratch):
    def write(db, first, last):
        db.execute(
            """WITH n(i) AS (SELECT ? UNION ALL SELECT i + 1 FROM n WHERE i < ?)
            REPLACE INTO t SELECT i, 'kind ' || i FROM n""",
            [first, last],
        )

    table = create_table(scratch / "t.lance", SCHEMA, unsharded=True)
    db, other = open_unlocked(table), open_unlocked(table)
    write(db, 0, 0)
    overtake = once_before(lambda r: r.operation == "create", lambda: write(other, 1, 99))
    with store_requests(overtake):
        write(db, 100, 199)
    flush(db)
    directories = (mem_wal_dir(table) / UNSHARDED).glob("*_gen_*")
    assert [lance.dataset(path).to_table().num_rows for path in directories] == [100, 100]
