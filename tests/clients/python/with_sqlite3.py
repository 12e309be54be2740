"""Usage: with_sqlite3.py LIBRARY TABLE"""

import sqlite3
import sys

library, table = sys.argv[1:]

db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(library)
db.enable_load_extension(False)


def show(sql, *parameters):
    for row in db.execute(sql, parameters):
        print("|".join("NULL" if value is None else str(value) for value in row))


show("SELECT shard_id, generation, in_memory_bytes FROM lance_sstables(?)", table)
show("SELECT bit, name, supported FROM lance_feature_flags(?)", table)

quoted = table.replace("'", "''")
db.execute(f"CREATE VIRTUAL TABLE events USING lance_memtable('{quoted}')")
db.execute("INSERT INTO events(event_id, kind) VALUES (?, ?)", (900001, "click"))
db.commit()
show("SELECT lance_flush('events')")
