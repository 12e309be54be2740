"""Serves Lance tables with Datasette: read-only, and confined to those tables."""

import argparse
import socket
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from datasette import hookimpl
from datasette.app import Datasette
from datasette.plugins import pm

from sqlite_lance import loadable_path

from .charts import kind_colour
from .connections import Watchdog, opened
from .manual import canned_queries, remedies
from .pages import Pages, Site
from .places import Places, confine, reword, uri_of
from .queries import render_cell
from .units import format_age, format_count, format_size, format_time

HERE = Path(__file__).resolve().parent
# Visitors' own queries wait for one of these, and a stalled table holds one until its time is up.
QUERY_THREADS = 16


def make_datasette(site: Site, database: Path, watchdog: Watchdog) -> Any:
    def prepare_connection(conn: sqlite3.Connection, database: str) -> None:
        if database == "lance":
            conn.execute("PRAGMA trusted_schema = ON")
            watchdog.watch(conn)

    def prepare_jinja2_environment(env: Any) -> None:
        env.globals.update(site=site, colour=kind_colour, reword=reword)
        env.globals.update(count=format_count, size=format_size, age=format_age, when=format_time)

    hooks = (prepare_connection, prepare_jinja2_environment, render_cell)
    pm.register(type("Hooks", (), {hook.__name__: staticmethod(hookimpl(hook)) for hook in hooks}))
    return Datasette(
        [str(database)],
        sqlite_extensions=[loadable_path()],
        metadata={
            "databases": {"lance": {"queries": site.queries}},
            "extra_css_urls": ["/static/dashboard.css"],
        },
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
    database, watchdog = directory / "lance.db", Watchdog(arguments.seconds)
    connect = partial(opened, watchdog)
    places = list(dict.fromkeys(map(uri_of, arguments.places)))
    with connect() as db:
        confine(db, places, arguments.show_rows)
    site = Site(
        Places(places, database, connect),
        canned_queries(arguments.show_rows),
        remedies(),
        arguments.history and arguments.history.resolve(),
        arguments.show_rows,
    )
    pages = Pages(site, make_datasette(site, database, watchdog), connect)
    print(f"The dashboard is at http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    config = uvicorn.Config(pages, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
