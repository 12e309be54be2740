"""Usage: with_sqlalchemy.py LIBRARY TABLE NEW_TABLE"""

import sys

from sqlalchemy import MetaData, Table, create_engine, event, func, select

library, table, new_table = sys.argv[1:]

engine = create_engine("sqlite://")


@event.listens_for(engine, "connect")
def load_lance(db, _):
    db.enable_load_extension(True)
    db.load_extension(library)
    db.enable_load_extension(False)


def show(query):
    with engine.connect() as connection:
        for row in connection.execute(query):
            print("|".join("NULL" if value is None else str(value) for value in row))


show(select(func.lance_sstables(table).table_valued("shard_id", "generation", "in_memory_bytes")))
show(select(func.lance_feature_flags(table).table_valued("bit", "name", "supported")))

with engine.begin() as connection:
    quoted = table.replace("'", "''")
    connection.exec_driver_sql(f"CREATE VIRTUAL TABLE events USING lance_memtable('{quoted}')")
    events = Table("events", MetaData(), autoload_with=connection)
    connection.execute(events.insert(), {"event_id": 900001, "kind": "click"})
show(select(func.lance_flush("events")))

with engine.begin() as connection:
    connection.scalar(select(func.lance_create(new_table, "id INTEGER PRIMARY KEY, body TEXT")))
    quoted = new_table.replace("'", "''")
    connection.exec_driver_sql(f"CREATE VIRTUAL TABLE docs USING lance('{quoted}')")
    docs = Table("docs", MetaData(), autoload_with=connection)
    connection.execute(docs.insert(), [{"id": 1, "body": "first"}, {"id": 2, "body": "second"}])
with engine.connect() as connection:
    connection.scalar(select(func.lance_flush("docs")))
show(select(docs.c.id, docs.c.body).order_by(docs.c.id))
show(select(func.lance_compact(new_table)))
