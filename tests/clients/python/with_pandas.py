"""Usage: with_pandas.py LIBRARY TABLE NEW_TABLE"""

import sqlite3
import sys

import pandas as pd

library, table, new_table = sys.argv[1:]

db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(library)
db.enable_load_extension(False)


def show(sql, *parameters):
    frame = pd.read_sql(sql, db, params=parameters, dtype_backend="numpy_nullable")
    for row in frame.itertuples(index=False):
        print("|".join("NULL" if value is pd.NA else str(value) for value in row))


show("SELECT shard_id, generation, in_memory_bytes FROM lance_sstables(?)", table)
show("SELECT bit, name, supported FROM lance_feature_flags(?)", table)

quoted = table.replace("'", "''")
db.execute(f"CREATE VIRTUAL TABLE events USING lance_memtable('{quoted}')")
frame = pd.DataFrame({"event_id": [900001], "kind": ["click"]})
frame.to_sql("events", db, if_exists="append", index=False)
show("SELECT lance_flush('events')")

db.execute("SELECT lance_create(?, 'id INTEGER PRIMARY KEY, body TEXT')", [new_table]).fetchall()
quoted = new_table.replace("'", "''")
db.execute(f"CREATE VIRTUAL TABLE docs USING lance('{quoted}')")
frame = pd.DataFrame({"id": [1, 2], "body": ["first", "second"]})
frame.to_sql("docs", db, if_exists="append", index=False)
db.execute("SELECT lance_flush('docs')").fetchall()
show("SELECT id, body FROM docs ORDER BY id")
show("SELECT lance_compact(?)", new_table)
