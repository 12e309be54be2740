"""What the pages ask of a table and of the history file."""

import sqlite3
from contextlib import closing
from pathlib import Path

from readings import Figures

NEWEST_VERSIONS = 20

SECTIONS = {
    "shards": """SELECT shard_id, shard_value, status, writer_epoch, pending_sstables,
                        pending_unmeasured, pending_in_memory_bytes, unflushed_rows, updated_at
                 FROM backlog WHERE uri = :uri ORDER BY pending_sstables DESC, shard_id""",
    "storage": "SELECT * FROM storage WHERE uri = :uri ORDER BY state, kind",
    "problems": "SELECT * FROM problems WHERE uri = :uri",
    "flags": "SELECT * FROM flags WHERE uri = :uri AND (reader OR writer)",
    "versions": f"""SELECT version, timestamp, operation, row_count, tags, error
                    FROM lance_versions(:uri) WHERE on_error = 'skip'
                    ORDER BY version DESC LIMIT {NEWEST_VERSIONS}""",
}
FACTS = """
    SELECT (SELECT count(*) FROM lance_versions(:uri) WHERE on_error = 'skip') AS version_count,
           (SELECT mem_wal FROM lance_tables(:uri) WHERE on_error = 'skip') AS mem_wal,
           EXISTS (SELECT 1 FROM flags WHERE uri = :uri) AS flags_known"""

# A snapshot from release 0.1 has only the shards, and none for a table that it could not read.
BACKLOG_OF_SHARDS = """
    SELECT unixepoch(captured_at), sum(pending_sstables),
           iif(count(unflushed_rows) = count(*), sum(unflushed_rows), NULL)
    FROM backlog_history WHERE rtrim(uri, '/') = :uri GROUP BY captured_at"""
BACKLOG_OF_OVERVIEW = """
    SELECT unixepoch(captured_at), pending_sstables, unflushed_rows
    FROM overview_history WHERE rtrim(uri, '/') = :uri"""

Backlog = tuple[int, int | None, int | None]


def read_overview(db: sqlite3.Connection, uri: str) -> Figures:
    return dict(db.execute("SELECT * FROM overview WHERE uri = ?", [uri]).fetchone())


def read_table(db: sqlite3.Connection, uri: str) -> Figures:
    figures = read_overview(db, uri) | dict(db.execute(FACTS, {"uri": uri}).fetchone())
    return figures | {
        name: [dict(row) for row in db.execute(query, {"uri": uri})]
        for name, query in SECTIONS.items()
    }


def read_backlog_history(history: Path, uri: str) -> list[Backlog]:
    """The time, pending SSTables and unflushed rows of each snapshot, oldest first."""
    with closing(sqlite3.connect(f"{history.as_uri()}?mode=ro", uri=True)) as db:
        times = [at for (at,) in db.execute("SELECT unixepoch(captured_at) FROM snapshots")]
        has_overview = db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'overview_history'")
        queries = [BACKLOG_OF_SHARDS] + [BACKLOG_OF_OVERVIEW] * len(has_overview.fetchall())
        found = {row[0]: row for query in queries for row in db.execute(query, {"uri": uri})}
    first = min(found, default=None)
    return [
        found.get(at, (at, None, None))
        for at in sorted(set(times))
        if first is not None and at >= first
    ]
