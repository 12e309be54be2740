"""sql/metrics.sql over the readings, so that one stalled table does not fail a scrape."""

import sqlite3
from contextlib import closing

from .connections import script
from .readings import Figures

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
COLUMNS = {
    "overview": "uri status pending_sstables pending_unmeasured unflushed_rows disk_bytes",
    "upkeep": "uri row_count versions fragments freeable_bytes waiting_bytes",
}
AGE = "lance_reading_age_seconds"


def format_metrics(tables: list[Figures]) -> str:
    with closing(sqlite3.connect(":memory:")) as db:
        for view, names in COLUMNS.items():
            columns = names.split()
            db.execute(f"CREATE TABLE {view}({', '.join(columns)}, PRIMARY KEY (uri))")
            db.executemany(
                f"INSERT INTO {view} VALUES ({', '.join('?' * len(columns))})",
                [[table.get(column) for column in columns] for table in tables],
            )
        lines = [line for (line,) in db.execute(script("metrics.sql"))]
    lines += [f"# HELP {AGE} How long ago the table was read.", f"# TYPE {AGE} gauge"]
    for table in tables:
        label = table["uri"].replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
        lines.append(f'{AGE}{{uri="{label}"}} {table["age"]:.3f}')
    return "\n".join(lines) + "\n"
