"""Serves Lance tables with Datasette on loopback: read-only, and confined to those tables."""

import argparse
import os
import shutil
import signal
import socket
import sqlite3
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from connections import Watchdog, opened
from datasette import hookimpl
from datasette.app import Datasette
from datasette.plugins import pm
from manual import canned_queries, remedies
from pages import Pages, Site

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# Visitors' own queries wait for one of these, and a stalled table holds one until its time is up.
QUERY_THREADS = 16


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("--directory", type=Path, required=True, help="where to keep our files")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--history", type=Path, help="a file that sql/snapshot.sql writes")
    parser.add_argument("--show-rows", action="store_true", help="let visitors read every row")
    parser.add_argument("--seconds", type=int, default=30, help="the time limit of a query")
    parser.add_argument("tables", nargs="*", help="tables, or directories of them")
    arguments = parser.parse_args()
    if any("," in table for table in arguments.tables):
        parser.error("LANCE_SQLITE_ROOTS cannot hold a uri with a comma")
    if arguments.history and not arguments.history.is_file():
        parser.error(f"there is no history file {arguments.history}")
    return arguments


def tables_at(db: sqlite3.Connection, uri: str) -> list[str]:
    """A place that gives no table is watched as it is, so that the overview says what is wrong."""
    if uri.endswith(".lance"):
        return [uri]
    try:
        found = db.execute("SELECT table_uri FROM lance_tables(?) ORDER BY 1", [uri]).fetchall()
    except sqlite3.Error as error:
        print(f"cannot list {uri}: {error}", file=sys.stderr)
        return [uri]
    return [table for (table,) in found] or [uri]


def copy_samples(directory: Path) -> list[str]:
    """Visitors see and type the samples by their bare names."""
    for sample in (ROOT / "tests" / "fixtures").glob("*.lance"):
        shutil.copytree(sample, directory / sample.name)
    os.chdir(directory)
    return sorted(os.listdir(directory))


def watch(db: sqlite3.Connection, places: list[str]) -> dict[str, str]:
    """Creates the views, and gives each table's name by its uri."""
    db.executescript((ROOT / "sql" / "dashboard.sql").read_text())
    uris = [uri for place in places for uri in tables_at(db, place)]
    db.executemany("INSERT OR IGNORE INTO watched VALUES (?)", [(uri,) for uri in uris])
    db.commit()
    return dict(db.execute("SELECT uri, name FROM watched_names ORDER BY name").fetchall())


def make_datasette(site: Site, database: Path, library: Path, watchdog: Watchdog) -> Any:
    def prepare_connection(conn: sqlite3.Connection, database: str) -> None:
        if database == "lance":
            conn.execute("PRAGMA trusted_schema = ON")
            watchdog.watch(conn)

    def extra_template_vars() -> dict[str, Site]:
        return {"site": site}

    hooks = {hook.__name__: hookimpl(hook) for hook in (prepare_connection, extra_template_vars)}
    pm.register(type("Hooks", (), {name: staticmethod(hook) for name, hook in hooks.items()}))
    return Datasette(
        [str(database)],
        sqlite_extensions=[str(library)],
        metadata={"databases": {"lance": {"queries": site.queries}}},
        template_dir=str(HERE / "templates"),
        static_mounts=[("static", str(HERE / "static"))],
        # Every suggested facet would read the tables again.
        settings={
            "suggest_facets": False,
            "sql_time_limit_ms": int(watchdog.seconds * 1000),
            "num_sql_threads": QUERY_THREADS,
            "default_cache_ttl": 0,
        },
    )


def serve(arguments: argparse.Namespace, directory: Path, listener: socket.socket) -> None:
    library, database = arguments.library.resolve(), directory / "lance.db"
    history = arguments.history and arguments.history.resolve()
    roots = [uri.rstrip("/") if "://" in uri else os.path.abspath(uri) for uri in arguments.tables]
    places = roots or copy_samples(directory / "samples")
    os.environ["LANCE_SQLITE_ROOTS"] = ",".join(roots or [str(directory / "samples")])
    os.environ["LANCE_SQLITE_ALLOW"] = "rows" if arguments.show_rows else ""

    watchdog = Watchdog(arguments.seconds)
    with opened(database.as_uri(), library, watchdog) as db:
        names = watch(db, places)
    docs = ROOT / "docs"
    queries = canned_queries((docs / "cookbook.md").read_text(), arguments.show_rows)
    advice = remedies((docs / "operations.md").read_text())
    site = Site(names, queries, advice, history, arguments.show_rows)

    connect = partial(opened, f"{database.as_uri()}?mode=ro", library, watchdog)
    pages = Pages(site, make_datasette(site, database, library, watchdog), connect)
    print(f"The dashboard is at http://127.0.0.1:{arguments.port}/", flush=True)
    config = uvicorn.Config(pages, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def main() -> None:
    arguments = parse_arguments()
    try:
        listener = socket.create_server(("127.0.0.1", arguments.port))
    except OSError as error:
        sys.exit(f"cannot listen on port {arguments.port}: {error.strerror}. Set PORT to another.")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    arguments.directory.mkdir(parents=True, exist_ok=True)
    # Each server has a directory of its own, so that a second one leaves the first alone.
    with tempfile.TemporaryDirectory(
        prefix=f"{arguments.port}-", dir=arguments.directory.resolve()
    ) as directory:
        serve(arguments, Path(directory), listener)


if __name__ == "__main__":
    main()
