"""Short ways to tag, restore and back up a table, and to turn its MemWAL off."""

from contextlib import closing

from support.extension import connect, rows
from support.upkeep import call, in_order
from support.writing import open_lance


def tag(table, name, **options):
    return call("lance_tag", table, name, **options)


def untag(table, name, **options):
    return call("lance_untag", table, name, **options)


def restore(table, at, **options):
    return call("lance_restore", table, at, catalog="none", **options)


def disable(table, **options):
    return call("lance_disable_mem_wal", table, catalog="none", **options)


def backup(table, destination, **options):
    return call("lance_backup", table, destination, **options)


def tags(table):
    with closing(connect()) as db:
        return dict(rows(db, "SELECT tag, version FROM lance_tags(?)", table))


def all_rows(table):
    """Flushed or not, from a new connection."""
    with closing(open_lance(table)) as db:
        return in_order(rows(db, "SELECT * FROM t"))


def damage_found(table):
    with closing(connect()) as db:
        query = "SELECT code, message FROM {}(?) WHERE severity = 'error'"
        return [
            row for f in ["lance_check", "lance_verify"] for row in rows(db, query.format(f), table)
        ]
