"""Usage: with_sqlite3.py LIBRARY TABLE NEW_TABLE"""

import sqlite3
import sys

library, table, new_table = sys.argv[1:]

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

db.execute("SELECT lance_create(?, 'id INTEGER PRIMARY KEY, body TEXT')", [new_table]).fetchall()
quoted = new_table.replace("'", "''")
db.execute(f"CREATE VIRTUAL TABLE docs USING lance('{quoted}')")
db.executemany("INSERT INTO docs VALUES (?, ?)", [(1, "first"), (2, "second")])
db.commit()
db.execute("SELECT lance_flush('docs')").fetchall()
show("SELECT id, body FROM docs ORDER BY id")
show("SELECT lance_compact(?)", new_table)
