"""Makes and changes tables beside a running dashboard."""

from support.extension import connect, quote


def fill(uri, *statements, options=()):
    db = connect()
    arguments = [str(uri), "id INTEGER PRIMARY KEY, body TEXT", *options]
    if not uri.exists():
        db.execute(f"SELECT lance_create({', '.join(map(quote, arguments))})").fetchall()
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(uri)})")
    for statement in statements:
        db.execute(statement).fetchall()
    db.close()
    return uri


def flush_of(key):
    return [f"INSERT INTO t VALUES ({key}, 'private')", "SELECT lance_flush('t')"]
