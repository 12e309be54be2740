"""A query's whole result as CSV. Datasette's own export ends silently at a thousand rows."""

import csv
import io
import sqlite3

MOST_BYTES = 100_000_000


def export_csv(db: sqlite3.Connection, sql: str, values: dict[str, str], header: bool) -> bytes:
    """All rows or an error, so that no part can pass for the whole."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)
    writer = csv.writer(output)
    cursor = db.execute(sql, values)
    try:
        if header:
            writer.writerow(column[0] for column in cursor.description)
        for row in cursor:
            writer.writerow(cell.hex() if isinstance(cell, bytes) else cell for cell in row)
            if output.buffer.tell() > MOST_BYTES:
                raise sqlite3.DataError("it is over 100 MB. Ask for fewer rows or columns")
    finally:
        cursor.close()
    return output.buffer.getvalue()
