"""What users of release 0.1.0 have stored, written by that release, and what it answered.

Do not remake it to make a test pass: it stands for files that we cannot change. It needs
`make released-library`.
"""

import json
import os
import shutil
from pathlib import Path

import lance
from support.extension import quote
from support.released import READ_TABLES, RELEASE, TABLES, answers, released_connection, surface

from recipes.common import SIMPLE, numbers


def write_history(table):
    """Leaves the rows of support.released.ROWS: some in the base, some flushed, some not."""
    db = released_connection()
    db.executescript(f"""
        CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)});
        INSERT INTO t VALUES (2, 'first try', 0), (2, 'flushed', 2), (5, 'flushed', 5);
        INSERT INTO t(id, _tombstone) VALUES (3, 1);
        INSERT INTO t VALUES (6, 'flushed', 6);
        SELECT lance_flush('t');
        INSERT INTO t VALUES (6, 'unflushed', NULL), (7, 'first try', 0);
        INSERT INTO t(id, _tombstone) VALUES (4, 1), (5, 1);
        INSERT INTO t VALUES (7, 'unflushed', 7);
    """)


def with_lance_13(directory):
    os.mkdir(directory)
    os.chdir(directory)
    dataset = lance.write_dataset(numbers(1, 5), "lance13.lance")
    dataset.create_scalar_index("score", "BTREE")
    dataset.tags.create("indexed", 2)
    dataset.initialize_mem_wal(unsharded=True)


def with_lance_15(directory):
    os.chdir(directory)
    dataset = lance.write_dataset(numbers(1, 5), "lance15.lance")
    dataset.initialize_mem_wal(bucket_column="id", num_buckets=2)
    # The release copied this key into its WAL entries, where it means "already flushed" to Lance.
    tagged = numbers(1, 5).cast(SIMPLE.with_metadata({"generation": "1"}))
    lance.write_dataset(tagged, "generation_key.lance").initialize_mem_wal(unsharded=True)
    for table in TABLES:
        write_history(table)

    for script in ["dashboard.sql", "snapshot.sql"]:
        shutil.copy(RELEASE / "sql" / script, script)
    db = released_connection("ops.db")
    db.executescript(Path("dashboard.sql").read_text())
    db.executemany("INSERT INTO watched VALUES (?)", [[table] for table in TABLES])
    for name in READ_TABLES:
        db.execute(f"CREATE VIRTUAL TABLE my_{name} USING lance_{name}('lance13.lance')")
    db.executescript("""
        CREATE VIRTUAL TABLE every_entry USING lance_sstables('lance13.lance', manifest = 'all');
        CREATE VIRTUAL TABLE tagged USING lance_fragments('lance13.lance', 'tag:indexed', 'skip');
        CREATE VIRTUAL TABLE events USING lance_memtable('lance13.lance', max_memtable_rows = 50,
            max_memtable_size = 1000000, max_transaction_size = 1000000,
            shard = 'aa48498d-ac91-59e2-8452-69f46010ace2');
        CREATE VIRTUAL TABLE buckets USING lance_memtable(uri = 'lance15.lance');
        ATTACH 'history.db' AS history;
    """)
    db.executescript(Path("snapshot.sql").read_text())
    for name, content in [("surface", surface(released_connection())), ("answers", answers(db))]:
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
        Path(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    db.close()
