"""What users of release 0.2.0 have stored, written by that release, and what it answered.

Do not remake it to make a test pass: it stands for files that we cannot change. It needs
`make released-library`. Release 0.1.0 wrote format 1, by this file as it was in commit d22e693.
"""

import json
import os
from pathlib import Path

from support.released import READ_TABLES, RELEASE, answers, released_connection, surface

COLUMNS = """id INTEGER PRIMARY KEY, name TEXT, price DECIMAL(10,2), wide DECIMAL(30,4),
             seen TIMESTAMP, sent TIMESTAMPTZ, hits uint64, ratio FLOAT"""


def write_ledger():
    """Leaves rows and deletions in each of the base table, an SSTable and the WAL."""
    db = released_connection()
    db.executescript(f"""
        SELECT lance_create('ledger.lance', '{COLUMNS}');
        CREATE VIRTUAL TABLE t USING lance('ledger.lance');
        INSERT INTO t VALUES (1, 'base', '9.50', '12345678901234567890.1234', '2026-03-04 09:00',
                              '2026-03-04 10:15+01:00', '18446744073709551615', 0.5);
        INSERT INTO t(id, name) VALUES (2, 'first try'), (3, 'doomed'), (4, 'doomed'),
                                       (5, 'doomed');
        SELECT lance_flush('t');
        SELECT lance_compact('ledger.lance');
        UPDATE t SET name = 'compacted', price = 100, hits = 9 WHERE id = 2;
        DELETE FROM t WHERE id = 3;
        SELECT lance_flush('t');
        SELECT lance_compact('ledger.lance');
        INSERT INTO t VALUES (6, 'flushed', '-0.01', '-7', '2026-03-04 11:00:00.000001',
                              '1969-12-31 23:59:59Z', '9223372036854775808', 0.25);
        INSERT INTO t(id, name) VALUES (7, 'first try');
        DELETE FROM t WHERE id = 4;
        SELECT lance_flush('t');
        INSERT INTO t VALUES (7, 'unflushed', '20', '0.0001', '2026-03-05', '2026-03-05 00:00Z',
                              10, -2);
        DELETE FROM t WHERE id = 5;
        INSERT INTO t(id) VALUES (8);
    """)


def write_database():
    db = released_connection("app.db")
    db.executescript((RELEASE / "sql" / "dashboard.sql").read_text())
    db.execute("INSERT INTO watched VALUES ('ledger.lance')")
    for name in [*READ_TABLES, "verify"]:
        db.execute(f"CREATE VIRTUAL TABLE my_{name} USING lance_{name}('ledger.lance')")
    db.executescript("""
        CREATE VIRTUAL TABLE ledger USING lance('ledger.lance');
        CREATE VIRTUAL TABLE ledger_flushed USING lance(uri = './ledger.lance', view = 'flushed');
        CREATE VIRTUAL TABLE ledger_at_2 USING lance('ledger.lance', at = 2);
        CREATE VIRTUAL TABLE ledger_log USING lance_memtable('ledger.lance', max_memtable_rows = 5);
        CREATE VIEW ledger_priced AS SELECT id, name FROM ledger_flushed WHERE price NOT NULL;
        ATTACH 'history.db' AS history;
    """)
    db.executescript((RELEASE / "sql" / "snapshot.sql").read_text())
    return db


def format_2(directory):
    os.mkdir(directory)
    os.chdir(directory)
    write_ledger()
    db = write_database()
    for name, content in [("surface", surface(released_connection())), ("answers", answers(db))]:
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
        Path(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    db.close()
