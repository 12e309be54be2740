"""busy_writer URI FIRST COUNT: commits that many ids, flushing now and then.

It prints each id once it is acknowledged, and "fenced" whenever it loses the shard.
"""

import itertools
import random
import sqlite3
import sys
import time

from support.extension import connect, quote


def open_table(uri):
    db = connect()
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(uri)}, max_memtable_rows=7)")
    return db


def main(uri, first, count):
    db = open_table(uri)
    for id in range(first, first + count):
        for attempt in itertools.count(1):
            try:
                db.execute("INSERT INTO t(id) VALUES (?)", [id])
                break
            except sqlite3.OperationalError as error:
                if "fenced" not in str(error) or attempt == 30:
                    raise
                print("fenced", flush=True)
                db.close()
                time.sleep(random.uniform(0, min(0.02 * 2**attempt, 5)))
                db = open_table(uri)
        print(id, flush=True)


main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
