"""A table's figures over time, from the file that sql/snapshot.sql writes."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .places import local_path, real_path

# A snapshot from release 0.1 has only the shards, and none for a table that it could not read.
QUERIES = {
    "backlog_history": """
        SELECT unixepoch(captured_at), NULL, sum(pending_sstables),
               iif(count(unflushed_rows) = count(*), sum(unflushed_rows), NULL)
        FROM backlog_history WHERE uri = ? GROUP BY captured_at ORDER BY captured_at""",
    "overview_history": """
        SELECT unixepoch(captured_at), disk_bytes, pending_sstables, unflushed_rows
        FROM overview_history WHERE uri = ? ORDER BY captured_at""",
}


class Snapshot(NamedTuple):
    at: int
    disk_bytes: int | None = None
    pending_sstables: int | None = None
    unflushed_rows: int | None = None


def is_same_table(recorded: str, uri: str, history: Path) -> bool:
    """A relative path is looked for beside the history file, and then in the working directory."""
    path = local_path(recorded)
    if path is None:
        return recorded.rstrip("/") == uri
    beside = history.parent / path
    return real_path(str(beside) if os.path.exists(beside) else path) == real_path(uri)


def read_history(history: Path, uri: str) -> list[Snapshot]:
    """Oldest first, from the first snapshot that has the table."""
    found: dict[int, Snapshot] = {}
    with closing(sqlite3.connect(f"{history.as_uri()}?mode=ro", uri=True)) as db:
        present = {name for (name,) in db.execute("SELECT name FROM sqlite_schema")}
        for table in sorted(present & QUERIES.keys()):
            for (recorded,) in db.execute(f"SELECT DISTINCT uri FROM {table}").fetchall():
                if is_same_table(recorded, uri, history):
                    found |= {r[0]: Snapshot(*r) for r in db.execute(QUERIES[table], [recorded])}
        times = {at for (at,) in db.execute("SELECT unixepoch(captured_at) FROM snapshots")}
    first = min(found, default=None)
    return [found.get(at, Snapshot(at)) for at in sorted(times) if first and at >= first]
