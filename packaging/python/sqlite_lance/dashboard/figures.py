"""What the pages ask of a table."""

import sqlite3

from .readings import Figures

NEWEST_VERSIONS = 20

SUMMARY = """
    SELECT status, problem, problem_code, pending_sstables, pending_unmeasured, unflushed_rows,
           disk_bytes, upkeep.*
    FROM overview CROSS JOIN upkeep"""
SECTIONS = {
    "advice": "SELECT * FROM advice",
    "shards": """SELECT shard_id, shard_value, status, writer_epoch, pending_sstables,
                        pending_unmeasured, pending_in_memory_bytes, unflushed_rows, updated_at
                 FROM backlog ORDER BY pending_sstables DESC, shard_id""",
    "storage": "SELECT * FROM storage ORDER BY state, kind",
    "problems": "SELECT * FROM problems",
    "flags": "SELECT * FROM flags",
    "newest_versions": f"""SELECT version, timestamp, operation, row_count, tags, error
                           FROM lance_versions(:uri) WHERE on_error = 'skip'
                           ORDER BY version DESC LIMIT {NEWEST_VERSIONS}""",
}


def read_summary(db: sqlite3.Connection, uri: str) -> Figures:
    """The connection watches this table alone, so the others add nothing to the views' cost."""
    db.execute("DELETE FROM watched")
    db.execute("INSERT INTO watched VALUES (?)", [uri])
    return dict(db.execute(SUMMARY).fetchall()[0])


def read_table(db: sqlite3.Connection, uri: str) -> Figures:
    return read_summary(db, uri) | {
        name: [dict(row) for row in db.execute(query, {"uri": uri})]
        for name, query in SECTIONS.items()
    }


def read_newest(db: sqlite3.Connection, uri: str) -> Figures:
    found = db.execute("SELECT version, mem_wal FROM lance_tables(?) LIMIT 1", [uri]).fetchall()
    return dict(found[0]) if found else {}
